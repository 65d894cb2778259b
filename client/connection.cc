#include "client/connection.h"

#include <pthread.h>

namespace tensoryard::client {
namespace {

// Tensors up to this size ride in the Run stream, and so wait for no reply. With the rest of their
// batch they stay below gRPC's limit for a message.
constexpr std::size_t kInlineBytes = 2 * kMiB;

std::atomic<bool> is_forked_child = false;

void WatchForForks() {
  static std::once_flag once;
  std::call_once(once, [] { pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; }); });
}

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const std::string& address,
                                                             const ConnectOptions& options) {
  TY_RETURN_IF_ERROR(CheckNotForked());
  WatchForForks();
  if (options.tune_malloc) wire::TuneMalloc();
  TY_ASSIGN_OR_RETURN(std::unique_ptr<Link> link, Link::Open(address, options));
  v1::OpenSessionRequest request;
  request.set_min_version(wire::kProtocolVersion);
  request.set_max_version(wire::kProtocolVersion);
  request.set_lease_seconds(options.lease_seconds);
  const auto opened = link->Ask(&Stub::OpenSession, request);
  if (IsBrokenConnection(opened.status()) || absl::IsDeadlineExceeded(opened.status())) {
    return link->Unreachable(opened.status());
  }
  if (absl::IsFailedPrecondition(opened.status())) {
    return FailedPrecondition("the server at %s is too old for this client, so upgrade it (%s)",
                              address, opened.status().message());
  }
  TY_RETURN_IF_ERROR(opened.status());
  return std::shared_ptr<Connection>(
      new Connection(std::move(link), opened->session(),
                     options.shared_memory && address.starts_with("unix:")),
      // A forked child must not close its parent's session, nor touch gRPC at all.
      [](Connection* connection) {
        if (!is_forked_child) delete connection;
      });
}

Connection::Connection(std::unique_ptr<Link> link, std::string session, bool try_window)
    : link_(std::move(link)),
      session_(std::move(session)),
      pipeline_(*link_, session_),
      transfers_(*link_, try_window) {}

Connection::~Connection() {
  v1::CloseSessionRequest request;
  request.set_session(session_);
  // If this fails, the lease does the same later.
  link_->Ask(&Stub::CloseSession, request).IgnoreError();
}

absl::Status Connection::CheckNotForked() {
  if (!is_forked_child) return absl::OkStatus();
  return FailedPrecondition("tensoryard cannot be used in a process forked after it connected");
}

Connection& Connection::Of(const Array& array) { return *array.state_->connection; }

absl::StatusOr<std::uint64_t> Connection::HandleOf(const Array& array) const {
  TY_RETURN_IF_ERROR(CheckNotForked());
  if (&Of(array) == this) return array.state_->handle;
  TY_RETURN_IF_ERROR(Of(array).pipeline().CheckOpen());
  return InvalidArgument("the array belongs to another session; store it there and load it here");
}

Array Connection::Adopt(std::uint64_t handle, std::optional<TensorType> type,
                        std::uint64_t version) {
  return Array(
      std::make_shared<Array::State>(shared_from_this(), handle, std::move(type), version));
}

absl::StatusOr<Array> Connection::Put(const TensorType& type, std::span<const std::byte> bytes,
                                      std::string_view device) {
  TY_RETURN_IF_ERROR(Validate(type));
  if (std::ssize(bytes) != type.byte_size()) {
    return InvalidArgument("%v takes %d bytes, got %d", type, type.byte_size(), bytes.size());
  }
  if (bytes.size() > kInlineBytes) {
    const auto copy = [&](std::int64_t offset, std::span<std::byte> piece) {
      std::memcpy(piece.data(), &bytes[offset], piece.size());
      return absl::OkStatus();
    };
    return link_->Persist(
        [&] { return Upload(type, {std::ssize(bytes), copy, bytes.data()}, device); });
  }
  return PutInline(type, std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()),
                   device);
}

absl::StatusOr<Array> Connection::PutPieces(const TensorType& type, Fill fill,
                                            std::string_view device) {
  TY_RETURN_IF_ERROR(Validate(type));
  if (std::cmp_greater(type.byte_size(), kInlineBytes)) {
    absl::Status broken;
    return link_->Persist([&]() -> absl::StatusOr<Array> {
      absl::StatusOr<Array> sent = Upload(type, {type.byte_size(), fill}, device);
      if (IsBrokenConnection(sent.status())) broken = sent.status();
      // A source that cannot start again would otherwise hide why it had to.
      if (broken.ok() || !absl::IsAborted(sent.status())) return sent;
      return absl::AbortedError(
          absl::StrFormat("%s: %s", sent.status().message(), broken.message()));
    });
  }
  std::string bytes(type.byte_size(), '\0');
  TY_RETURN_IF_ERROR(fill(0, std::as_writable_bytes(std::span(bytes))));
  return PutInline(type, std::move(bytes), device);
}

absl::StatusOr<Array> Connection::PutInline(const TensorType& type, std::string bytes,
                                            std::string_view device) {
  const std::uint64_t handle = next_handle_++;
  Array array = Adopt(handle, type);
  TY_RETURN_IF_ERROR(pipeline_.Send({.weight = std::ssize(bytes)}, [&](v1::Command& command) {
    v1::Write& write = *command.mutable_write();
    write.set_handle(handle);
    write.set_device(device);
    wire::SetType(type, *write.mutable_tensor());
    write.mutable_tensor()->set_data(std::move(bytes));
  }));
  return array;
}

absl::StatusOr<Array> Connection::Upload(const TensorType& type, const Transfers::Source& source,
                                         std::string_view device) {
  const std::uint64_t handle = next_handle_++;
  Array array = Adopt(handle, type);
  TY_RETURN_IF_ERROR(pipeline_.Send({}, [&](v1::Command& command) {
    v1::DeclareUpload& declare = *command.mutable_declare_upload();
    declare.set_handle(handle);
    declare.set_device(device);
    wire::SetType(type, *declare.mutable_type());
  }));
  v1::UploadTarget target;
  target.set_handle(handle);
  TY_ASSIGN_OR_RETURN(*target.mutable_session(), pipeline_.Flush());
  TY_RETURN_IF_ERROR(transfers_.Upload(target, source));
  return array;
}

absl::StatusOr<std::vector<Result>> Connection::LoadToNewHandles(
    int count,
    absl::FunctionRef<google::protobuf::RepeatedField<std::uint64_t>*(v1::Command&)> fill) {
  const std::uint64_t first = next_handle_.fetch_add(count);
  const absl::StatusOr<v1::Reply> reply = pipeline_.Request([&](v1::Command& command) {
    auto* handles = fill(command);
    for (int i = 0; i < count; ++i) handles->Add(first + i);
  });
  for (int i = reply.ok() ? reply->group().tensors_size() : 0; i < count; ++i)
    pipeline_.Release(first + i, 0, first);
  TY_RETURN_IF_ERROR(reply.status());
  std::vector<Result> loaded;
  for (const v1::StoredTensor& stored : reply->group().tensors()) {
    TY_ASSIGN_OR_RETURN(TensorType type, wire::FromWire(stored.type()));
    loaded.push_back(
        {stored.name(), Adopt(first + loaded.size(), std::move(type), stored.version())});
  }
  return loaded;
}

absl::StatusOr<std::vector<Array>> Connection::Load(
    const google::protobuf::RepeatedPtrField<v1::Wanted>& names) {
  TY_ASSIGN_OR_RETURN(std::vector<Result> loaded,
                      LoadToNewHandles(names.size(), [&](v1::Command& command) {
                        *command.mutable_load_group()->mutable_names() = names;
                        return command.mutable_load_group()->mutable_handles();
                      }));
  std::vector<Array> arrays;
  arrays.reserve(loaded.size());
  for (Result& each : loaded) arrays.push_back(std::move(each.array));
  return arrays;
}

absl::StatusOr<std::vector<Result>> Connection::LoadAll(std::string_view prefix, int most) {
  return LoadToNewHandles(most, [&](v1::Command& command) {
    command.mutable_load_all()->set_prefix(prefix);
    return command.mutable_load_all()->mutable_handles();
  });
}

absl::Status Connection::CheckFinite(bool enabled) {
  checks_finite_ = enabled;
  return pipeline_.Send(
      {}, [&](v1::Command& command) { command.mutable_configure()->set_check_finite(enabled); });
}

absl::Status Connection::Cancel() {
  v1::CancelWorkRequest request;
  request.set_session(session_);
  request.set_through(pipeline_.last_sequence());
  link_->CancelWaits();
  return Query(&Stub::CancelWork, request).status();
}

}  // namespace tensoryard::client
