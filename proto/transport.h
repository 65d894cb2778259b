#pragma once

// What both ends of a connection agree on, beyond the messages.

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

// gRPC channel arguments for either end.
std::vector<std::pair<std::string, int>> ChannelSettings();
// Those, and more for the end that connects.
std::vector<std::pair<std::string, int>> CallerSettings();

// A call's outcome, with the kind of its error.
absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context);

// Stops malloc from returning gRPC's buffers to the system after each message, which more than
// doubles throughput. It affects the whole process, so TENSORYARD_TUNE_MALLOC=0 turns it off.
void TuneMalloc();

// A certificate, a key or a list of tokens.
absl::StatusOr<std::string> ReadCredentialFile(const std::string& path);

// From the system's secure generator.
std::string RandomBytes(std::size_t count);

}  // namespace tensoryard::wire
