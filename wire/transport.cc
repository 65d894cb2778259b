#include "wire/transport.h"

#include <grpc/impl/channel_arg_names.h>
#include <grpcpp/client_context.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "wire/conversions.h"

namespace tensoryard::wire {
namespace {

constexpr int kKeptBytes = 32 * kMiB;
constexpr int kFrugallyKeptBytes = 4 * kMiB;
constexpr std::int64_t kBytesBetweenTrims = 12 * kMiB;

std::atomic<bool> is_malloc_tuned = false;
std::atomic<int> frugal_count = 0;

bool MayTuneMalloc() {
  const char* setting = std::getenv("TENSORYARD_TUNE_MALLOC");
  if (setting != nullptr && std::string_view(setting) == "0") return false;
  // Whoever started this process has tuned malloc already.
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  return std::getenv("MALLOC_TRIM_THRESHOLD_") == nullptr &&
         std::getenv("MALLOC_MMAP_THRESHOLD_") == nullptr &&
         (tunables == nullptr || !absl::StrContains(tunables, "_threshold="));
}

}  // namespace

std::vector<std::pair<std::string, int>> ChannelSettings(LinkLength length) {
  return {
      // A peer that vanishes is noticed within a minute, which starts its session's lease.
      {GRPC_ARG_KEEPALIVE_TIME_MS, 30'000},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 25'000},
      // This is what gRPC really waits for a ping's answer. Its public headers do not name it.
      {"grpc.http2.ping_timeout_ms", 25'000},
      {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
      {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000},
      // Left to itself, gRPC widens its window until a slow reader holds over 100 MiB.
      {GRPC_ARG_HTTP2_BDP_PROBE, 0},
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES,
       length == LinkLength::kLong ? kWideWindowBytes : kNarrowWindowBytes},
      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 2 * kMiB},
  };
}

std::vector<std::pair<std::string, int>> CallerSettings(LinkLength length) {
  auto settings = ChannelSettings(length);
  // A connection of its own, so that one session's transfers never delay another's calls.
  settings.emplace_back(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  settings.emplace_back(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  settings.emplace_back(GRPC_ARG_ENABLE_RETRIES, 0);
  settings.emplace_back(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  settings.emplace_back(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  return settings;
}

absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
  if (status.ok()) return absl::OkStatus();
  // gRPC has no code for these two, which the daemon never sends.
  const std::string message = status.error_message();
  const bool is_reset =
      status.error_code() == grpc::INTERNAL && absl::StrContains(message, "RST_STREAM");
  const bool is_too_long =
      status.error_code() == grpc::UNKNOWN && absl::StrContains(message, "status: 413");
  if (is_reset || is_too_long)
    return absl::UnavailableError(absl::StrCat(kCutByProxy, " (", message, ")"));
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto kind = trailers.find(kErrorKindTrailer);
  return MakeError(
      status.error_code(), message,
      kind == trailers.end() ? "" : std::string_view(kind->second.data(), kind->second.size()));
}

void TuneMalloc() {
  if (!MayTuneMalloc() || is_malloc_tuned.exchange(true)) return;
  mallopt(M_MMAP_THRESHOLD, kKeptBytes);
  mallopt(M_TRIM_THRESHOLD, kKeptBytes);
}

FrugalMalloc::FrugalMalloc() {
  if (frugal_count++ == 0 && is_malloc_tuned) mallopt(M_TRIM_THRESHOLD, kFrugallyKeptBytes);
}

FrugalMalloc::~FrugalMalloc() {
  if (--frugal_count == 0 && is_malloc_tuned) mallopt(M_TRIM_THRESHOLD, kKeptBytes);
}

void FrugalMalloc::NoteFreed(std::int64_t bytes) {
  freed_ += bytes;
  if (freed_ < kBytesBetweenTrims) return;
  freed_ = 0;
  if (is_malloc_tuned) malloc_trim(0);
}

absl::StatusOr<std::string> ReadCredentialFile(const std::string& path) {
  constexpr std::size_t kLargest = 4 * kMiB;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  std::string text(kLargest + 1, '\0');
  if (file != nullptr) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (file == nullptr || std::ferror(file.get()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot read " + Quoted(path));
  }
  if (text.size() > kLargest) return InvalidArgument("%s is larger than 4 MiB", Quoted(path));
  text.shrink_to_fit();
  return text;
}

std::string RandomBytes(std::size_t count) {
  std::string bytes(count, '\0');
  // Going on without them would make session ids guessable.
  if (getentropy(bytes.data(), count) != 0) std::abort();
  return bytes;
}

}  // namespace tensoryard::wire
