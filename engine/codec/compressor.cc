#include "engine/codec/compressor.h"

#include <lz4.h>
#include <zlib-ng.h>
#include <zstd.h>

#include <array>
#include <cstring>
#include <memory>
#include <vector>

namespace tensoryard::codec {
namespace {

constexpr int kZstdLevel = 1;
constexpr int kZlibLevel = 3;

// Each returns zero when the result does not fit in `to`.

std::size_t WithLz4(std::span<const std::uint8_t> plane, std::span<std::uint8_t> to) {
  return LZ4_compress_default(reinterpret_cast<const char*>(plane.data()),
                              reinterpret_cast<char*>(to.data()), static_cast<int>(plane.size()),
                              static_cast<int>(to.size()));
}

std::size_t WithZstd(std::span<const std::uint8_t> plane, std::span<std::uint8_t> to, bool brief) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kZstdLevel);
  if (brief) {
    // The longest shortest match and the smallest table leave little but Huffman coding.
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_hashLog, 6);
  }
  const std::size_t size =
      ZSTD_compress2(context.get(), to.data(), to.size(), plane.data(), plane.size());
  return ZSTD_isError(size) != 0 ? 0 : size;
}

std::size_t WithBestZstd(std::span<const std::uint8_t> plane, std::span<std::uint8_t> to,
                         Search& search) {
  if (search != Search::kUndecided) return WithZstd(plane, to, search == Search::kBrief);
  const std::size_t usual = WithZstd(plane, to, /*brief=*/false);
  if (usual == 0) return 0;
  std::vector<std::uint8_t> other(usual);
  const std::size_t brief = WithZstd(plane, other, /*brief=*/true);
  // A plane that is nearly constant says little about those after it.
  search = brief != 0 && brief > plane.size() / 16 ? Search::kBrief : Search::kUsual;
  if (brief == 0) return usual;
  std::memcpy(to.data(), other.data(), brief);
  return brief;
}

std::size_t WithZlib(std::span<const std::uint8_t> plane, std::span<std::uint8_t> to) {
  std::size_t size = to.size();
  return zng_compress2(to.data(), &size, plane.data(), plane.size(), kZlibLevel) == Z_OK ? size : 0;
}

// Whether a sample's bytes are spread so evenly that an entropy coder would gain about nothing, as
// in the low bytes of floats.
bool LooksUniform(std::span<const std::uint8_t> plane) {
  constexpr std::size_t kRuns = 32;
  constexpr std::size_t kRunBytes = 64;
  constexpr std::size_t kSamples = kRuns * kRunBytes;
  if (plane.size() < 2 * kSamples) return false;
  std::array<std::uint32_t, 256> counts{};
  for (std::size_t run = 0; run < kRuns; ++run) {
    for (const std::uint8_t byte : plane.subspan(plane.size() / kRuns * run, kRunBytes))
      ++counts[byte];
  }
  std::size_t collisions = 0;
  for (const std::size_t count : counts) collisions += (count * count) - count;
  // Within 12% of the collisions among uniform bytes: more than 7.8 bits of entropy a byte.
  return collisions * counts.size() < kSamples * kSamples * 9 / 8;
}

}  // namespace

std::int64_t CompressPlane(Compressor compressor, std::span<const std::uint8_t> plane,
                           std::uint8_t* to, Search& search) {
  // Saving less than this is not worth the time to decode it.
  const std::span<std::uint8_t> room(to, plane.size() - (plane.size() / 64) - 1);
  std::size_t size = 0;
  if (compressor == Compressor::kLz4) {
    size = WithLz4(plane, room);
  } else if (!LooksUniform(plane) || WithLz4(plane, room) != 0) {
    // Uniform bytes may still repeat, as a counter's do; LZ4 finds that out almost for free.
    size =
        compressor == Compressor::kZstd ? WithBestZstd(plane, room, search) : WithZlib(plane, room);
  }
  if (size != 0) return static_cast<std::int64_t>(size);
  std::memcpy(to, plane.data(), plane.size());
  return std::ssize(plane);
}

bool DecompressPlane(Compressor compressor, std::span<const std::uint8_t> packed,
                     std::span<std::uint8_t> plane) {
  if (compressor == Compressor::kLz4) {
    return LZ4_decompress_safe(reinterpret_cast<const char*>(packed.data()),
                               reinterpret_cast<char*>(plane.data()),
                               static_cast<int>(packed.size()),
                               static_cast<int>(plane.size())) == std::ssize(plane);
  }
  if (compressor == Compressor::kZstd) {
    thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(
        ZSTD_createDCtx(), ZSTD_freeDCtx);
    return ZSTD_decompressDCtx(context.get(), plane.data(), plane.size(), packed.data(),
                               packed.size()) == plane.size();
  }
  std::size_t size = plane.size();
  return zng_uncompress(plane.data(), &size, packed.data(), packed.size()) == Z_OK &&
         size == plane.size();
}

}  // namespace tensoryard::codec
