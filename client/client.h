#pragma once

// The C++ client.
//
//   TY_ASSIGN_OR_RETURN(Session session, Session::Connect("127.0.0.1:7433"));
//   TY_ASSIGN_OR_RETURN(Array a, session.Put(std::span(values), {rows, columns}));
//   TY_ASSIGN_OR_RETURN(auto factors, Svd(a));      // queued
//   TY_ASSIGN_OR_RETURN(HostArray s, factors.s.Get());  // waits
//
// Ops are pipelined: once an op has been called with given dtypes, calling it again waits for
// nothing. Only the less common ops, such as factorizations, also wait once for new shapes. Wrong
// shapes and dtypes fail at the call; wrong values fail at the first Get, Store or Sync. Everything
// here is thread-safe, and fails in a forked child.

#include <bit>
#include <chrono>
#include <complex>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/server_info.h"
#include "engine/core/attributes.h"
#include "engine/core/change_kind.h"
#include "engine/core/host_array.h"
#include "engine/core/status.h"

namespace tensoryard::client {

class Connection;
class Renewer;

// A tensor on the server, which is released when the last copy of this is dropped.
class Array {
 public:
  // Waits only if the type depends on the data, as that of a compressed tensor does.
  absl::StatusOr<TensorType> Type() const;

  // The version of the name that this array was loaded from, or zero if it was not loaded.
  std::uint64_t version() const;

  // Get, GetInto and GetPieces wait for the value.
  absl::StatusOr<HostArray> Get() const;
  // `to` must have exactly the array's size.
  absl::Status GetInto(std::span<std::byte> to) const;
  // Passes the bytes to `sink` in order, a piece at a time, without holding them all.
  absl::Status GetPieces(absl::FunctionRef<absl::Status(std::span<const std::byte>)> sink) const;

 private:
  friend Connection;
  struct State;
  explicit Array(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

// One named result of an op or a program.
struct Result {
  std::string name;
  Array array;
};

// An array, or a plain number. As in NumPy 2, only a number's kind counts, and not its C++ type: it
// takes the dtype of the array beside it, unless it is of a higher kind.
class Operand {
 public:
  using Number = std::variant<bool, std::int64_t, std::uint64_t, double, std::complex<double>>;

  // NOLINTBEGIN(google-explicit-constructor): A list of operands should read as it does in NumPy.
  Operand(Array array) : value_(std::move(array)) {}
  template <std::same_as<bool> T>
  Operand(T number) : value_(Number(number)) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Operand(T number)
      : value_(
            Number(std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{number})) {}
  template <std::floating_point T>
  Operand(T number) : value_(Number(static_cast<double>(number))) {}
  template <std::floating_point T>
  Operand(std::complex<T> number) : value_(Number(std::complex<double>(number))) {}
  // NOLINTEND(google-explicit-constructor)

  // Exactly one of these two returns null.
  const Array* array() const { return std::get_if<Array>(&value_); }
  const Number* number() const { return std::get_if<Number>(&value_); }

 private:
  std::variant<Array, Number> value_;
};

// Runs any op that ListOps names, on arrays of one session.
absl::StatusOr<std::vector<Result>> Call(std::string_view op, std::span<const Array> operands,
                                         const Attributes& attributes = {});
// Like the Call above, but all except one of the operands may be numbers: Call("multiply", {x,
// 0.5}).
absl::StatusOr<std::vector<Result>> Call(std::string_view op,
                                         std::initializer_list<Operand> operands,
                                         const Attributes& attributes = {});

// Returns the dtype whose elements have the C++ type T.
template <typename T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_integral_v<T>) {
    return IntegerDType(std::is_signed_v<T>, sizeof(T));
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> ||
                  std::is_same_v<T, std::complex<double>>);
    return sizeof(T) == 8 ? DType::kComplex64 : DType::kComplex128;
  }
}

struct ConnectOptions {
  // How long the server keeps the session if this process vanishes. Zero means the server's
  // default.
  std::uint32_t lease_seconds = 0;
  // Over a Unix socket, move large tensors through shared memory where that works.
  bool shared_memory = true;
  // How long a broken connection is retried, at the next call. Nothing is lost or done twice.
  std::chrono::milliseconds reconnect_timeout = std::chrono::seconds(10);
  // Above zero, a Session outlives a restart of its server. A call that finds the session lost
  // waits this long for a server, and goes on in a new session. The arrays of the old one fail.
  std::chrono::duration<double> restart_timeout{0};
  // Tells malloc to keep up to 32 MiB of freed memory, which doubles throughput over TCP. The
  // setting affects the whole process, and is never undone.
  bool tune_malloc = true;

  // Where these are empty, they come from TENSORYARD_TOKEN, TENSORYARD_TLS_CA and so on.
  std::string token;
  // Turns TLS on: the PEM file of the authority that signed the server's certificate, or "system".
  std::string tls_ca;
  // The PEM files of this client's certificate and key, for mutual TLS.
  std::string tls_cert;
  std::string tls_key;
};

// What to take of one axis, as in Python: Slice::At(t) is `t`, {100, 200} is `100:200`, and {} is
// `:`.
struct Slice {
  static Slice At(std::int64_t index) { return {.start = index, .step = 0}; }

  // A negative start or stop counts from the end.
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  // Zero takes the one index at `start`, and drops the axis.
  std::int64_t step = 1;
};

// Returns a view of part of an array, with a slice for each of the leading axes. For a loaded name,
// the server reads only the part that is used.
absl::StatusOr<Array> Index(const Array& array, const std::vector<Slice>& index);

// A change to one name, for Session::Update. ChangeRule in names.proto describes each kind.
struct Change {
  using Kind = ChangeKind;

  std::string name;
  std::optional<Array> value;  // For a store, an append, an accumulate or an assign.
  Kind kind = Kind::kStore;
  // Fails with ABORTED unless the name has this version. Zero means that it must not exist.
  std::optional<std::uint64_t> if_version;
  std::optional<std::int64_t> keep_last;
  std::complex<double> alpha = 1;
  // An assign or a removal applies to `rows` if that is given, and otherwise to `index`. `rows` is
  // a vector of row numbers, or of a bool for each row.
  std::vector<Slice> index;
  std::optional<Array> rows;
  std::string new_name;
  // A JSON object, and the time after which the name is deleted. Both last until the next store.
  std::optional<std::string> attrs;
  std::optional<std::chrono::duration<double>> ttl;
};

// A request for a name at a version newer than `after`.
struct Wanted {
  std::string name;
  std::uint64_t after = 0;
};

using Fill = absl::FunctionRef<absl::Status(std::int64_t offset, std::span<std::byte> piece)>;

// Returns OK if the server is serving. It needs no token.
absl::Status CheckHealth(const std::string& address, const ConnectOptions& options = {});

// One ordered queue of work on a server. Copies share the session, which closes when they and all
// its arrays are gone.
class Session {
 public:
  // `address` is HOST:PORT or unix:PATH.
  static absl::StatusOr<Session> Connect(const std::string& address,
                                         const ConnectOptions& options = {});

  // Uploads a tensor. `bytes` are dense and row-major, and may be reused on return. `device` is
  // "cpu", "cuda" or "cuda:N"; empty means the server's default.
  absl::StatusOr<Array> Put(const TensorType& type, std::span<const std::byte> bytes,
                            std::string_view device = "") const;
  absl::StatusOr<Array> Put(const HostArray& array, std::string_view device = "") const {
    return Put(array.type, array.bytes(), device);
  }
  template <typename T, std::size_t kExtent>
  absl::StatusOr<Array> Put(std::span<T, kExtent> values, const Shape& shape,
                            std::string_view device = "") const {
    return Put({.dtype = DTypeOf<std::remove_const_t<T>>(), .shape = shape}, std::as_bytes(values),
               device);
  }

  // Uploads a tensor without holding all its bytes. `fill(offset, piece)` writes the bytes from
  // `offset` on. It is called in order, for whole elements. If the connection breaks, it is called
  // again from offset zero.
  absl::StatusOr<Array> PutPieces(const TensorType& type, Fill fill,
                                  std::string_view device = "") const;

  // Like the free function Call, but all the operands may be numbers.
  absl::StatusOr<std::vector<Result>> Call(std::string_view op, std::span<const Operand> operands,
                                           const Attributes& attributes = {}) const;

  // With a restart timeout, a call is repeated in a new session if the old session is lost, but the
  // old session's arrays are lost too. This repeats several calls as one, such as a Put and the
  // Append of its array. `calls` must use the session that it is given, and may change names only
  // in its last call.
  absl::Status RepeatIfLost(absl::FunctionRef<absl::Status(const Session&)> calls) const;

  // Waits for all queued work, and returns its first error that no call has returned yet.
  absl::Status Sync() const;

  // Fails queued and running work, and waiting loads, with CANCELLED. The session goes on.
  absl::Status Cancel() const;

  // Makes later ops fail if they produce NaN or Inf.
  absl::Status CheckFinite(bool enabled = true) const;
  // The profile times the ops that are queued between these two calls.
  absl::Status StartProfile() const;
  absl::StatusOr<Profile> StopProfile() const;

  // Named tensors outlive the session. These calls return once the server has made the change,
  // which with a data directory means that it is on disk. Update makes all its changes or none. If
  // the session is lost before the answer comes, the error's kind is ErrorKind::kOutcomeUnknown.
  absl::StatusOr<std::vector<StoredTensor>> Update(std::span<const Change> changes) const;
  absl::StatusOr<StoredTensor> Store(std::string_view name, const Array& array,
                                     std::optional<std::uint64_t> if_version = {}) const;
  absl::StatusOr<StoredTensor> Append(std::string_view name, const Array& rows,
                                      std::optional<std::int64_t> keep_last = {}) const;
  absl::StatusOr<StoredTensor> Accumulate(std::string_view name, const Array& array,
                                          std::complex<double> alpha = 1) const;
  // The values broadcast to that part of the name, and convert to its dtype.
  absl::StatusOr<StoredTensor> Assign(std::string_view name, std::vector<Slice> index,
                                      const Array& values) const;
  absl::StatusOr<StoredTensor> AssignRows(std::string_view name, const Array& rows,
                                          const Array& values) const;
  absl::StatusOr<StoredTensor> RemoveRows(std::string_view name, const Array& rows) const;
  absl::StatusOr<StoredTensor> RemoveRows(std::string_view name, Slice rows) const;
  // Replaces whatever `new_name` held.
  absl::StatusOr<StoredTensor> Rename(std::string_view name, std::string_view new_name) const;
  // Loads the names as they are at one moment. Waits up to `timeout` for each to reach its wanted
  // version.
  absl::StatusOr<std::vector<Array>> Load(std::span<const Wanted> wanted,
                                          std::chrono::duration<double> timeout = {}) const;
  absl::StatusOr<Array> Load(std::string_view name, std::uint64_t after = 0,
                             std::chrono::duration<double> timeout = {}) const;
  absl::StatusOr<std::vector<StoredTensor>> List(std::string_view prefix = "") const;
  absl::Status Delete(std::string_view name) const;
  // These two act on every name that starts with the prefix, at one moment. LoadAll returns the
  // names in order and without the prefix, and DeleteAll returns how many it deleted.
  absl::StatusOr<std::vector<Result>> LoadAll(std::string_view prefix) const;
  absl::StatusOr<std::int64_t> DeleteAll(std::string_view prefix) const;

  // Runs the program that is stored under a name, and gives its results by their names. It waits
  // for earlier work and for the server to check the call, but not for the program. Numbers are
  // sent as bool, int64, float64 or complex128, and the program converts them. `marks` may have
  // the attrs of each operand, so that the server can check those that are quantized or sparse.
  absl::StatusOr<std::vector<Result>> CallProgram(std::string_view name,
                                                  const std::vector<Operand>& operands,
                                                  std::span<const std::string> marks = {}) const;

  absl::StatusOr<std::vector<OpInfo>> ListOps() const;
  absl::StatusOr<ServerInfo> GetServerInfo() const;
  absl::StatusOr<Stats> GetStats(bool in_detail = false) const;

 private:
  explicit Session(std::shared_ptr<Renewer> renewer) : renewer_(std::move(renewer)) {}

  std::shared_ptr<Renewer> renewer_;
};

}  // namespace tensoryard::client
