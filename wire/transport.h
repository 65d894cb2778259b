#pragma once

// What both ends of a connection agree on, beyond the messages.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/core/sizes.h"

namespace grpc {
class ClientContext;
class Status;
}  // namespace grpc

namespace tensoryard::wire {

// The daemon speaks every version from the oldest to the newest. Our clients need the newest.
inline constexpr std::uint32_t kOldestProtocolVersion = 1;
inline constexpr std::uint32_t kProtocolVersion = 2;
inline constexpr std::string_view kDefaultAddress = "127.0.0.1:7433";
inline constexpr const char* kErrorKindTrailer = "tensoryard-error-kind";

inline constexpr int kMaxBatchCommands = 4096;
inline constexpr std::int64_t kMaxReadBytes = kMiB;
inline constexpr std::int64_t kChunkBytes = kMiB;

// A transfer moves at most one flow-control window in each round trip, so a long link gets a wide
// window. A short one must not: there it would only fill gRPC's buffers with tens of megabytes.
enum class LinkLength : std::uint8_t { kShort, kLong };
inline constexpr std::chrono::milliseconds kLongRoundTrip{4};
inline constexpr int kNarrowWindowBytes = 4 * kMiB;
inline constexpr int kWideWindowBytes = 24 * kMiB;

// Returns the gRPC channel arguments that both ends use.
std::vector<std::pair<std::string, int>> ChannelSettings(LinkLength length);
// Returns ChannelSettings plus the arguments for the end that connects.
std::vector<std::pair<std::string, int>> CallerSettings(LinkLength length = LinkLength::kShort);

// How the error of a stream that was reset begins.
inline constexpr std::string_view kCutByProxy =
    "a proxy cut the call short; lift its limits on a request's size and time";

// A call's outcome, with the kind of its error. A stream that was reset is UNAVAILABLE.
absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context);

// Stops malloc from returning gRPC's buffers to the system after each message, which more than
// doubles throughput. It affects the whole process, so TENSORYARD_TUNE_MALLOC=0 turns it off.
void TuneMalloc();

// While one of these exists, malloc keeps little freed memory, despite TuneMalloc. With the wide
// window, each of gRPC's threads would otherwise keep a window's worth.
class FrugalMalloc {
 public:
  FrugalMalloc();
  FrugalMalloc(const FrugalMalloc&) = delete;
  FrugalMalloc& operator=(const FrugalMalloc&) = delete;
  ~FrugalMalloc();

  // Counts freed bytes, and now and then returns to the system what malloc would keep.
  void NoteFreed(std::int64_t bytes);

 private:
  std::int64_t freed_ = 0;
};

// Reads a certificate, a key or a list of tokens.
absl::StatusOr<std::string> ReadCredentialFile(const std::string& path);

// Returns bytes from the system's secure generator.
std::string RandomBytes(std::size_t count);

}  // namespace tensoryard::wire
