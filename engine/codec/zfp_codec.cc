#include "engine/codec/zfp_codec.h"

#include <zfp.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "engine/codec/codec.h"
#include "engine/codec/pieces.h"
#include "engine/core/status.h"

namespace tensoryard::codec {
namespace {

// Innermost first, as zfp counts.
using Extents = std::array<std::int64_t, 3>;

// A tensor as a field of one to three axes, cut into tiles. Part of the blob format.
class Field {
 public:
  explicit Field(const Shape& shape) {
    // zfp pads each axis to a multiple of four, so a shorter one is merged into its neighbour.
    constexpr std::int64_t kShortest = 4;
    int axis = 0;
    for (std::size_t i = shape.size(); i-- > 0;) {
      if (extents_[axis] >= kShortest && axis < 2) ++axis;
      extents_[axis] *= shape[i];
    }
    if (axis > 0 && extents_[axis] < kShortest) {
      extents_[axis - 1] *= std::exchange(extents_[axis], 1);
      --axis;
    }
    rank_ = axis + 1;
    constexpr std::array<Extents, 3> kTiles = {{{65536, 1, 1}, {256, 256, 1}, {64, 32, 32}}};
    for (int i = 0; i < 3; ++i) {
      tile_[i] = std::min(kTiles[axis][i], extents_[i]);
      tiles_[i] = CeilDiv(extents_[i], tile_[i]);
    }
  }

  int rank() const { return rank_; }
  std::int64_t tile_count() const { return ElementCount(tiles_); }

  Extents TileExtents(std::int64_t tile) const {
    const Extents origin = Origin(tile);
    Extents size{};
    for (int i = 0; i < 3; ++i) size[i] = std::min(tile_[i], extents_[i] - origin[i]);
    return size;
  }

  // Calls `visit(index in the tensor, index in the tile, length)` for each row of a tile.
  template <typename Visitor>
  void ForEachRow(std::int64_t tile, Visitor visit) const {
    const Extents origin = Origin(tile);
    const Extents size = TileExtents(tile);
    for (std::int64_t row = 0; row < size[1] * size[2]; ++row) {
      const std::int64_t y = origin[1] + (row % size[1]);
      const std::int64_t z = origin[2] + (row / size[1]);
      visit((((z * extents_[1]) + y) * extents_[0]) + origin[0], row * size[0], size[0]);
    }
  }

 private:
  Extents Origin(std::int64_t tile) const {
    return {tile % tiles_[0] * tile_[0], tile / tiles_[0] % tiles_[1] * tile_[1],
            tile / tiles_[0] / tiles_[1] * tile_[2]};
  }

  int rank_;
  Extents extents_ = {1, 1, 1};
  Extents tile_{};
  Extents tiles_{};
};

// One tile's values and its zfp stream. zfp reads a stream without bounds checks, so the buffer is
// always as long as the longest stream that it could read.
template <typename T>
class TileCoder {
 public:
  TileCoder(const Field& field, std::int64_t tile, double tolerance)
      : values_(ElementCount(field.TileExtents(tile))) {
    const auto [x, y, z] = field.TileExtents(tile);
    constexpr zfp_type kType = sizeof(T) == 4 ? zfp_type_float : zfp_type_double;
    field_.reset(field.rank() == 1   ? zfp_field_1d(values_.data(), kType, x)
                 : field.rank() == 2 ? zfp_field_2d(values_.data(), kType, x, y)
                                     : zfp_field_3d(values_.data(), kType, x, y, z));
    zfp_stream_set_accuracy(zfp_.get(), tolerance);
    packed_.resize(zfp_stream_maximum_size(zfp_.get(), field_.get()) + 64);
    bits_.reset(stream_open(packed_.data(), packed_.size()));
    zfp_stream_set_bit_stream(zfp_.get(), bits_.get());
  }

  std::span<T> values() { return values_; }

  std::span<const std::byte> Encode() {
    zfp_stream_rewind(zfp_.get());
    return std::span(packed_).first(zfp_compress(zfp_.get(), field_.get()));
  }

  bool Decode(std::span<const std::byte> packed) {
    if (packed.size() > packed_.size()) return false;
    std::memmove(packed_.data(), packed.data(), packed.size());
    zfp_stream_rewind(zfp_.get());
    // Builds of zfp pad the stream's end to words of different sizes.
    const auto read = static_cast<std::int64_t>(zfp_decompress(zfp_.get(), field_.get()));
    return read != 0 && RoundUp(read, 8) == RoundUp(std::ssize(packed), 8);
  }

 private:
  std::vector<T> values_;
  std::vector<std::byte> packed_;
  std::unique_ptr<zfp_field, decltype(&zfp_field_free)> field_{nullptr, zfp_field_free};
  std::unique_ptr<bitstream, decltype(&stream_close)> bits_{nullptr, stream_close};
  std::unique_ptr<zfp_stream, decltype(&zfp_stream_close)> zfp_{zfp_stream_open(nullptr),
                                                                zfp_stream_close};
};

// Rounding back to a narrow float can double an error.
double WorkingTolerance(const BlobHeader& header) {
  return IsNarrowFloat(header.type.dtype) ? header.parameter / 2 : header.parameter;
}

// A piece as long as its tile is the tile's raw values.
template <typename T>
std::int64_t EncodeTile(const Field& field, std::int64_t tile, double tolerance, const T* tensor,
                        std::byte* to) {
  TileCoder<T> coder(field, tile, tolerance);
  const std::span<T> values = coder.values();
  field.ForEachRow(tile, [&](auto at, auto within, auto length) {
    std::copy_n(tensor + at, length, &values[within]);
  });
  std::memcpy(to, values.data(), values.size_bytes());
  const std::span<const std::byte> packed = coder.Encode();
  const auto is_close = [&](double a, double b) { return std::abs(a - b) <= tolerance; };
  if (packed.size() >= values.size_bytes() || !coder.Decode(packed) ||
      !std::equal(values.begin(), values.end(), reinterpret_cast<const T*>(to), is_close)) {
    return static_cast<std::int64_t>(values.size_bytes());
  }
  std::memcpy(to, packed.data(), packed.size());
  return std::ssize(packed);
}

template <typename T>
bool DecodeTile(const Field& field, std::int64_t tile, double tolerance,
                std::span<const std::byte> piece, T* tensor) {
  TileCoder<T> coder(field, tile, tolerance);
  const std::span<T> values = coder.values();
  if (piece.size() == values.size_bytes()) {
    std::memcpy(values.data(), piece.data(), piece.size());
  } else if (!coder.Decode(piece)) {
    return false;
  }
  field.ForEachRow(tile, [&](auto at, auto within, auto length) {
    std::copy_n(&values[within], length, tensor + at);
  });
  return true;
}

}  // namespace

absl::StatusOr<Tensor> EncodeZfp(const Executor& executor, const Tensor& values,
                                 const BlobHeader& header) {
  TY_RETURN_IF_ERROR(RequireFinite(executor, values));
  TY_ASSIGN_OR_RETURN(const Tensor on_host, executor.ToHost(values));
  const std::byte* data = on_host.host_data();
  const Field field(values.shape());
  const std::int64_t largest = ElementCount(field.TileExtents(0)) * ItemSize(values.dtype());
  return EncodePieces(executor, header, field.tile_count(), largest, [&](auto tile, std::byte* to) {
    return VisitRealFloat(values.dtype(), [&]<typename T>(T) {
      return EncodeTile(field, tile, WorkingTolerance(header), reinterpret_cast<const T*>(data),
                        to);
    });
  });
}

absl::StatusOr<Tensor> DecodeZfp(const Executor& executor, const Blob& blob,
                                 const TensorType& type) {
  if (!std::isfinite(blob.header.parameter) || blob.header.parameter <= 0) {
    return Damaged(absl::StrFormat("its tolerance is %g", blob.header.parameter));
  }
  const Field field(type.shape);
  return DecodePieces(executor, blob, type, field.tile_count(),
                      [&](auto tile, auto piece, auto* to) {
                        return VisitRealFloat(type.dtype, [&]<typename T>(T) {
                          return DecodeTile(field, tile, WorkingTolerance(blob.header), piece,
                                            reinterpret_cast<T*>(to));
                        });
                      });
}

}  // namespace tensoryard::codec
