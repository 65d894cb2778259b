#include "engine/codec/pieces.h"

#include <atomic>
#include <cstring>
#include <vector>

#include "engine/core/status.h"

namespace tensoryard::codec {
namespace {

using PieceSize = std::uint32_t;

std::int64_t TableBytes(std::int64_t count) { return count * std::int64_t{sizeof(PieceSize)}; }

// Where each piece starts in the payload, and last where the payload ends.
std::vector<std::int64_t> Offsets(std::span<const PieceSize> sizes) {
  std::vector<std::int64_t> offsets = {TableBytes(std::ssize(sizes))};
  for (const PieceSize size : sizes) offsets.push_back(offsets.back() + size);
  return offsets;
}

absl::Status ForEachPiece(const Executor& executor, std::int64_t count,
                          absl::FunctionRef<void(std::int64_t)> task) {
  const std::int64_t run = PiecesPerRun(count);
  return executor.OnHost().stream().ForEach(CeilDiv(count, run), [&](std::int64_t i) {
    for (std::int64_t piece = i * run; piece < std::min(count, (i + 1) * run); ++piece) task(piece);
  });
}

}  // namespace

absl::StatusOr<Tensor> EncodeSizedPieces(const Executor& executor, const BlobHeader& header,
                                         std::int64_t count,
                                         absl::FunctionRef<std::int64_t(std::int64_t)> size,
                                         absl::FunctionRef<void(std::int64_t, std::byte*)> write) {
  std::vector<PieceSize> sizes(count);
  TY_RETURN_IF_ERROR(ForEachPiece(
      executor, count, [&](std::int64_t i) { sizes[i] = static_cast<PieceSize>(size(i)); }));
  const std::vector<std::int64_t> offsets = Offsets(sizes);
  TY_ASSIGN_OR_RETURN(BlobWriter writer, BlobWriter::Create(executor, header, offsets.back()));
  std::memcpy(writer.payload(), sizes.data(), TableBytes(count));
  TY_RETURN_IF_ERROR(ForEachPiece(
      executor, count, [&](std::int64_t i) { write(i, writer.payload() + offsets[i]); }));
  return std::move(writer).Finish();
}

absl::StatusOr<Tensor> EncodePieces(
    const Executor& executor, const BlobHeader& header, std::int64_t count,
    std::int64_t largest_piece, absl::FunctionRef<std::int64_t(std::int64_t, std::byte*)> encode) {
  const std::int64_t slot_bytes = RoundUp(largest_piece, kBlockAlignment);
  TY_ASSIGN_OR_RETURN(const Tensor slots, executor.OnHost().AllocateBytes(count * slot_bytes));
  const auto slot = [&](std::int64_t i) { return slots.host_data() + (i * slot_bytes); };
  std::vector<std::int64_t> sizes(count);
  return EncodeSizedPieces(
      executor, header, count, [&](std::int64_t i) { return sizes[i] = encode(i, slot(i)); },
      [&](std::int64_t i, std::byte* to) { std::memcpy(to, slot(i), sizes[i]); });
}

absl::StatusOr<Tensor> DecodePieces(
    const Executor& executor, const Blob& blob, const TensorType& type, std::int64_t count,
    absl::FunctionRef<bool(std::int64_t, std::span<const std::byte>, std::byte*)> decode) {
  const std::span<const std::byte> payload = blob.bytes();
  if (std::ssize(payload) < TableBytes(count)) {
    return Damaged(absl::StrFormat("it claims %v, which %d bytes cannot hold", blob.header.type,
                                   payload.size()));
  }
  const std::vector<std::int64_t> offsets = Offsets(
      {reinterpret_cast<const PieceSize*>(payload.data()), static_cast<std::size_t>(count)});
  TY_RETURN_IF_ERROR(blob.ExpectPayloadBytes(offsets.back()));

  const Executor host = executor.OnHost();
  TY_ASSIGN_OR_RETURN(Tensor values, host.Allocate(type));
  std::atomic<std::int64_t> bad_piece = -1;
  TY_RETURN_IF_ERROR(ForEachPiece(executor, count, [&](std::int64_t i) {
    if (bad_piece >= 0) return;
    const auto piece = payload.subspan(offsets[i], offsets[i + 1] - offsets[i]);
    if (!decode(i, piece, values.host_data())) bad_piece = i;
  }));
  if (bad_piece >= 0) return Damaged(absl::StrFormat("piece %d does not decode", bad_piece.load()));
  return values;
}

}  // namespace tensoryard::codec
