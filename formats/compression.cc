#include "formats/compression.h"

#include <zlib-ng.h>
#include <zstd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "engine/core/byte_units.h"
#include "engine/core/sizes.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

constexpr std::int64_t kPackedPieceBytes = 128 * kKiB;
// zlib takes this sum to mean its largest window, inside gzip's header and trailer.
constexpr int kGzipWindowBits = 15 + 16;

// Feeds a library's decoder, and holds it to the limit.
class Expander : public ByteSource {
 public:
  Expander(std::shared_ptr<ByteSource> packed, std::optional<std::int64_t> limit)
      : packed_(std::move(packed)), limit_(limit) {}

  absl::StatusOr<std::int64_t> Read(std::span<std::byte> to) final {
    std::int64_t filled = 0;
    while (filled < std::ssize(to)) {
      if (waiting_.empty()) {
        TY_ASSIGN_OR_RETURN(const std::int64_t got, packed_->Read(BytesOf(piece_)));
        waiting_ = BytesOf(piece_).first(got);
      }
      if (waiting_.empty() && is_between_frames_) break;
      const auto room = to.subspan(filled, std::min(std::ssize(to) - filled, kMiB));
      TY_ASSIGN_OR_RETURN(const Step step, Decode(waiting_, room));
      if (waiting_.empty() && step.given == 0 && !step.ends_frame)
        return InvalidArgument("its compressed data is cut short");
      waiting_ = waiting_.subspan(step.taken);
      is_between_frames_ = step.ends_frame;
      taken_ += step.taken;
      given_ += step.given;
      filled += step.given;
      TY_RETURN_IF_ERROR(CheckLimit());
    }
    return filled;
  }

  std::optional<std::int64_t> remaining() const final { return std::nullopt; }

 protected:
  struct Step {
    std::int64_t taken = 0;
    std::int64_t given = 0;
    bool ends_frame = false;
  };

  virtual absl::StatusOr<Step> Decode(std::span<const std::byte> from, std::span<std::byte> to) = 0;

 private:
  absl::Status CheckLimit() const {
    constexpr std::int64_t kAlwaysAllowed = 256 * kMiB;
    constexpr std::int64_t kLargestRatio = 200;
    const std::int64_t limit = limit_.value_or(std::max(kAlwaysAllowed, kLargestRatio * taken_));
    if (given_ <= limit) return absl::OkStatus();
    return ResourceExhausted(
        "its first %s expand past the limit of %s; if you trust it, pass a larger --max-expanded",
        FormatBytes(taken_), FormatBytes(limit));
  }

  const std::shared_ptr<ByteSource> packed_;
  const std::optional<std::int64_t> limit_;
  std::string piece_ = std::string(kPackedPieceBytes, '\0');
  // The part of `piece_` that the decoder has yet to take.
  std::span<const std::byte> waiting_;
  bool is_between_frames_ = false;
  std::int64_t taken_ = 0;
  std::int64_t given_ = 0;
};

// If zlib cannot set a stream up, its later calls report that.
class GzipExpander final : public Expander {
 public:
  GzipExpander(std::shared_ptr<ByteSource> packed, std::optional<std::int64_t> limit)
      : Expander(std::move(packed), limit) {
    zng_inflateInit2(&stream_, kGzipWindowBits);
  }
  GzipExpander(const GzipExpander&) = delete;
  GzipExpander& operator=(const GzipExpander&) = delete;
  ~GzipExpander() override { zng_inflateEnd(&stream_); }

 private:
  absl::StatusOr<Step> Decode(std::span<const std::byte> from, std::span<std::byte> to) override {
    stream_.next_in = reinterpret_cast<const std::uint8_t*>(from.data());
    stream_.avail_in = from.size();
    stream_.next_out = reinterpret_cast<std::uint8_t*>(to.data());
    stream_.avail_out = to.size();
    const int outcome = zng_inflate(&stream_, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR) {
      return InvalidArgument("cannot read it as gzip: %s",
                             stream_.msg != nullptr ? stream_.msg : zng_zError(outcome));
    }
    const Step step = {.taken = std::ssize(from) - stream_.avail_in,
                       .given = std::ssize(to) - stream_.avail_out,
                       .ends_frame = outcome == Z_STREAM_END};
    if (step.ends_frame) zng_inflateReset(&stream_);
    return step;
  }

  zng_stream stream_ = {};
};

class ZstdExpander final : public Expander {
 public:
  using Expander::Expander;

 private:
  absl::StatusOr<Step> Decode(std::span<const std::byte> from, std::span<std::byte> to) override {
    if (context_ == nullptr) return ResourceExhausted("there is no memory for zstd");
    ZSTD_inBuffer input = {.src = from.data(), .size = from.size(), .pos = 0};
    ZSTD_outBuffer output = {.dst = to.data(), .size = to.size(), .pos = 0};
    const std::size_t outcome = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_isError(outcome) != 0)
      return InvalidArgument("cannot read it as zstd: %s", ZSTD_getErrorName(outcome));
    return Step{.taken = static_cast<std::int64_t>(input.pos),
                .given = static_cast<std::int64_t>(output.pos),
                .ends_frame = outcome == 0};
  }

  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(),
                                                                      ZSTD_freeDCtx};
};

class GzipPacker final : public StreamPacker {
 public:
  explicit GzipPacker(Output output) : output_(std::move(output)) {
    constexpr int kUsualMemoryLevel = 8;
    zng_deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits,
                     kUsualMemoryLevel, Z_DEFAULT_STRATEGY);
  }
  GzipPacker(const GzipPacker&) = delete;
  GzipPacker& operator=(const GzipPacker&) = delete;
  ~GzipPacker() override { zng_deflateEnd(&stream_); }

  absl::Status Pack(std::string_view bytes, bool is_last) override {
    do {
      // zlib counts in 32 bits.
      const std::size_t offered = std::min<std::size_t>(bytes.size(), kGiB);
      stream_.next_in = reinterpret_cast<const std::uint8_t*>(bytes.data());
      stream_.avail_in = offered;
      stream_.next_out = reinterpret_cast<std::uint8_t*>(piece_.data());
      stream_.avail_out = piece_.size();
      const bool finishes = is_last && offered == bytes.size();
      if (zng_deflate(&stream_, finishes ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
        return ResourceExhausted("there is no memory for gzip");
      bytes.remove_prefix(offered - stream_.avail_in);
      TY_RETURN_IF_ERROR(output_({piece_.data(), piece_.size() - stream_.avail_out}));
    } while (!bytes.empty() || stream_.avail_out == 0);
    return absl::OkStatus();
  }

 private:
  const Output output_;
  std::string piece_ = std::string(kPackedPieceBytes, '\0');
  zng_stream stream_ = {};
};

class ZstdPacker final : public StreamPacker {
 public:
  explicit ZstdPacker(Output output) : output_(std::move(output)) {
    if (context_ != nullptr) ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  absl::Status Pack(std::string_view bytes, bool is_last) override {
    if (context_ == nullptr) return ResourceExhausted("there is no memory for zstd");
    ZSTD_inBuffer input = {.src = bytes.data(), .size = bytes.size(), .pos = 0};
    std::size_t held_back = 0;
    do {
      ZSTD_outBuffer output = {.dst = piece_.data(), .size = piece_.size(), .pos = 0};
      held_back = ZSTD_compressStream2(context_.get(), &output, &input,
                                       is_last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(held_back) != 0)
        return ResourceExhausted("zstd failed: %s", ZSTD_getErrorName(held_back));
      TY_RETURN_IF_ERROR(output_({piece_.data(), output.pos}));
    } while (input.pos < input.size || (is_last && held_back > 0));
    return absl::OkStatus();
  }

 private:
  const Output output_;
  std::string piece_ = std::string(kPackedPieceBytes, '\0');
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(),
                                                                      ZSTD_freeCCtx};
};

}  // namespace

CompressedName SplitCompression(std::string_view name) {
  const std::string_view inner = name.substr(0, name.rfind('.'));
  if (absl::EndsWithIgnoreCase(name, ".gz")) return {inner, Compression::kGzip};
  if (absl::EndsWithIgnoreCase(name, ".zst")) return {inner, Compression::kZstd};
  return {name};
}

Compression CompressionByMagic(std::string_view start) {
  if (start.starts_with("\x1f\x8b\x08")) return Compression::kGzip;
  // The second is a frame to be skipped, with which pzstd starts.
  if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18"))
    return Compression::kZstd;
  return Compression::kNone;
}

std::shared_ptr<ByteSource> Expanded(std::shared_ptr<ByteSource> packed, Compression compression,
                                     std::optional<std::int64_t> limit) {
  switch (compression) {
    case Compression::kGzip: return std::make_shared<GzipExpander>(std::move(packed), limit);
    case Compression::kZstd: return std::make_shared<ZstdExpander>(std::move(packed), limit);
    default: return packed;
  }
}

std::unique_ptr<StreamPacker> StreamPacker::Create(Compression compression, Output output) {
  switch (compression) {
    case Compression::kGzip: return std::make_unique<GzipPacker>(std::move(output));
    case Compression::kZstd: return std::make_unique<ZstdPacker>(std::move(output));
    default: return nullptr;
  }
}

}  // namespace tensoryard::formats
