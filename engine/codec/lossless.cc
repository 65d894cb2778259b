#include "engine/codec/lossless.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "engine/codec/byte_planes.h"
#include "engine/codec/pieces.h"
#include "engine/core/status.h"

namespace tensoryard::codec {
namespace {

constexpr std::int64_t kPieceBytes = 512 * kKiB;
constexpr int kMostPlanes = 8;
using PlaneSize = std::uint32_t;
// One for each plane, shared by a run of pieces.
using Searches = std::array<Search, kMostPlanes>;

// How a tensor divides into pieces and planes.
struct Layout {
  explicit Layout(const TensorType& type)
      : bytes(type.byte_size()), width(static_cast<int>(ItemSize(ComponentType(type.dtype)))) {}

  std::int64_t pieces() const { return CeilDiv(bytes, kPieceBytes); }
  std::size_t plane_bytes(std::int64_t piece) const {
    return std::min(kPieceBytes, bytes - (piece * kPieceBytes)) / width;
  }
  std::size_t table_bytes() const { return width * sizeof(PlaneSize); }

  std::int64_t bytes;
  int width;
};

// Planes lie a few lines more than a power of two apart, or they would share cache sets.
std::uint8_t* PlaneScratch(const Layout& layout, int plane) {
  constexpr std::int64_t kStagger = 320;
  thread_local std::vector<std::uint8_t> scratch(kPieceBytes + (kMostPlanes * kStagger));
  return scratch.data() + (plane * ((kPieceBytes / layout.width) + kStagger));
}

std::int64_t EncodePiece(Compressor compressor, const Layout& layout, std::size_t plane_bytes,
                         const std::uint8_t* elements, std::uint8_t* to, Searches& searches) {
  std::array<std::uint8_t*, kMostPlanes> planes{};
  if (layout.width > 1) {
    for (int p = 0; p < layout.width; ++p) planes[p] = PlaneScratch(layout, p);
    SplitPlanes(layout.width, static_cast<std::int64_t>(plane_bytes), elements, planes.data());
  }
  std::uint8_t* end = to + layout.table_bytes();
  for (int p = 0; p < layout.width; ++p) {
    const std::span plane(layout.width > 1 ? planes[p] : elements, plane_bytes);
    const auto size = static_cast<PlaneSize>(CompressPlane(compressor, plane, end, searches[p]));
    std::memcpy(to + (p * sizeof(size)), &size, sizeof(size));
    end += size;
  }
  return end - to;
}

bool DecodePiece(Compressor compressor, const Layout& layout, std::size_t plane_bytes,
                 std::span<const std::uint8_t> piece, std::uint8_t* elements) {
  if (piece.size() < layout.table_bytes()) return false;
  std::span<const std::uint8_t> rest = piece.subspan(layout.table_bytes());
  std::array<const std::uint8_t*, kMostPlanes> planes{};
  for (int p = 0; p < layout.width; ++p) {
    PlaneSize size = 0;
    std::memcpy(&size, piece.data() + (p * sizeof(size)), sizeof(size));
    if (size > rest.size() || size > plane_bytes) return false;
    planes[p] = rest.data();
    if (size < plane_bytes) {
      std::uint8_t* plane = layout.width > 1 ? PlaneScratch(layout, p) : elements;
      if (!DecompressPlane(compressor, rest.first(size), {plane, plane_bytes})) return false;
      planes[p] = plane;
    }
    rest = rest.subspan(size);
  }
  if (layout.width > 1) {
    JoinPlanes(layout.width, static_cast<std::int64_t>(plane_bytes), planes.data(), elements,
               /*streaming=*/layout.bytes >= kStreamingBytes);
  } else if (planes[0] != elements) {
    std::memcpy(elements, planes[0], plane_bytes);
  }
  return rest.empty();
}

}  // namespace

absl::StatusOr<Tensor> EncodeRaw(const Executor& executor, const Tensor& values,
                                 const BlobHeader& header) {
  TY_ASSIGN_OR_RETURN(const std::byte* data, executor.Data(values));
  TY_ASSIGN_OR_RETURN(BlobWriter writer, BlobWriter::Create(executor, header, values.byte_size()));
  TY_RETURN_IF_ERROR(executor.stream().CopyToHost(writer.payload(), data, values.byte_size()));
  return std::move(writer).Finish();
}

absl::StatusOr<Tensor> DecodeRaw(const Executor& executor, const Blob& blob,
                                 const TensorType& type) {
  TY_RETURN_IF_ERROR(blob.ExpectPayloadBytes(type.byte_size()));
  const Executor host = executor.OnHost();
  TY_ASSIGN_OR_RETURN(const Tensor values, host.Allocate(type));
  TY_RETURN_IF_ERROR(
      host.stream().CopyFromHost(values.host_data(), blob.bytes().data(), type.byte_size()));
  return values.PlacedOn(executor.placement());
}

absl::StatusOr<Tensor> EncodeLossless(Compressor compressor, const Executor& executor,
                                      const Tensor& values, const BlobHeader& header) {
  TY_ASSIGN_OR_RETURN(const Tensor on_host, executor.ToHost(values));
  const std::byte* data = on_host.host_data();
  const Layout layout(values.type());
  const auto largest =
      static_cast<std::int64_t>(layout.table_bytes() + (layout.width * layout.plane_bytes(0)));
  const std::int64_t run = PiecesPerRun(layout.pieces());
  std::vector<Searches> searches(CeilDiv(layout.pieces(), run));
  return EncodePieces(executor, header, layout.pieces(), largest, [&](auto i, std::byte* to) {
    return EncodePiece(compressor, layout, layout.plane_bytes(i),
                       reinterpret_cast<const std::uint8_t*>(data) + (i * kPieceBytes),
                       reinterpret_cast<std::uint8_t*>(to), searches[i / run]);
  });
}

absl::StatusOr<Tensor> DecodeLossless(Compressor compressor, const Executor& executor,
                                      const Blob& blob, const TensorType& type) {
  const Layout layout(type);
  return DecodePieces(executor, blob, type, layout.pieces(), [&](auto i, auto piece, auto* values) {
    return DecodePiece(compressor, layout, layout.plane_bytes(i),
                       {reinterpret_cast<const std::uint8_t*>(piece.data()), piece.size()},
                       reinterpret_cast<std::uint8_t*>(values) + (i * kPieceBytes));
  });
}

}  // namespace tensoryard::codec
