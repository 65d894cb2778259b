#include <algorithm>
#include <bit>
#include <limits>

#include "engine/backend/thresholds.h"
#include "engine/cuda/cuda_stream.h"

namespace tensoryard::cuda {
namespace {

int BitsOfKey(DType dtype) { return static_cast<int>(8 * ItemSize(dtype)); }

}  // namespace

absl::Status CudaStream::Sort(const SortArgs& args) {
  return Order({{args, args.length, nullptr}, /*sorts_values=*/true, BitsOfKey(args.dtype)});
}

absl::Status CudaStream::Partition(const PartitionArgs& args) {
  // Short lines sort quickly, and a few long ones would leave most of the GPU idle.
  if (args.length <= Threshold(kLongestSortedInABlock, 8) ||
      args.length > std::min(Threshold(512, kMiB) * args.lines, kGiB) ||
      args.place_count > kMostPlacesInABlock) {
    return Sort(args);
  }
  FewPlaces places = {.count = static_cast<int>(args.place_count)};
  for (int i = 0; i < places.count; ++i) places.at[i] = static_cast<unsigned>(args.places[i]);
  const std::int64_t bytes = args.lines * args.length * ItemSize(args.dtype);
  TY_ASSIGN_OR_RETURN(const Block parted, Scratch(bytes));
  const OrderArgs order = {
      {args, args.length, nullptr}, /*sorts_values=*/true, BitsOfKey(args.dtype)};
  TY_RETURN_IF_ERROR(Check(LaunchPartitionInBlocks(Activate(), order, places, parted.get())));
  return CopyBytes(args.values, parted.get(), bytes);
}

absl::Status CudaStream::Argsort(const ArgsortArgs& args) {
  const OrderArgs order = {args, /*sorts_values=*/false, BitsOfKey(args.dtype)};
  Chunks chunks = {.length = Threshold(64, 3)};
  // It pays only where the candidates are a small part of the line.
  if (4 * args.count * chunks.length > args.length) return Order(order);
  chunks.count = CeilDiv(args.length, chunks.length);
  const DType keys = ItemSize(args.dtype) == 4 ? DType::kUint32 : DType::kUint64;
  const std::int64_t candidate_count = args.count * chunks.length;
  TY_ASSIGN_OR_RETURN(const Block least, Scratch(args.lines * chunks.count * ItemSize(keys)));
  TY_ASSIGN_OR_RETURN(const Block chosen, Scratch(args.lines * args.count * 8));
  TY_ASSIGN_OR_RETURN(const Block candidates,
                      Scratch(args.lines * candidate_count * ItemSize(keys)));
  chunks.least_keys = least.get();
  chunks.chosen = As<std::int64_t>(chosen);
  chunks.candidates = candidates.get();
  TY_RETURN_IF_ERROR(Check(LaunchLeastKeys(Activate(), order, chunks)));
  TY_RETURN_IF_ERROR(
      Argsort({{keys, args.lines, chunks.count, false, least.get()}, args.count, chunks.chosen}));
  // Back in the line's order, equal candidates keep theirs.
  TY_RETURN_IF_ERROR(Sort({DType::kInt64, args.lines, args.count, false, chosen.get()}));
  TY_RETURN_IF_ERROR(Check(LaunchCandidates(Activate(), order, chunks)));
  TY_RETURN_IF_ERROR(Argsort(
      {{keys, args.lines, candidate_count, false, candidates.get()}, args.count, args.out}));
  return Check(LaunchPlaceCandidates(Activate(), order, chunks));
}

absl::Status CudaStream::Order(const OrderArgs& args) {
  if (args.length <= Threshold(kLongestSortedInABlock, 8))
    return Check(LaunchSortInBlocks(Activate(), args));
  const std::int64_t count = args.lines * args.length;
  if (count > std::numeric_limits<int>::max())
    return absl::UnimplementedError("too many values for CUB to sort");
  const std::int64_t width = ItemSize(args.dtype);
  const std::int64_t room = RoundUp(count, kBlockAlignment);
  TY_ASSIGN_OR_RETURN(const Block keys, Scratch(2 * room * width));
  TY_ASSIGN_OR_RETURN(const Block positions, Scratch(2 * room * 4));
  KeyedPositions pairs = {
      .count = static_cast<int>(count),
      .key_bytes = static_cast<int>(width),
      .key_bits = args.key_bits,
      .keys = {keys.get(), keys.get() + (room * width)},
      .positions = {As<std::uint32_t>(positions), As<std::uint32_t>(positions) + room}};
  const auto sort = [&](void* work, std::size_t& bytes) {
    return SortPairs(Activate(), pairs, work, bytes);
  };
  TY_RETURN_IF_ERROR(Check(LaunchKeys(Activate(), args, pairs)));
  TY_RETURN_IF_ERROR(WithWorkspace(sort));
  if (args.lines > 1) {
    // All the lines were sorted as one. A stable sort by line parts them again.
    pairs.key_bytes = 4;
    pairs.key_bits = std::bit_width(static_cast<std::uint64_t>(args.lines - 1));
    TY_RETURN_IF_ERROR(Check(LaunchLineKeys(Activate(), args, pairs)));
    TY_RETURN_IF_ERROR(WithWorkspace(sort));
  }
  TY_RETURN_IF_ERROR(Check(LaunchOrderResults(Activate(), args, pairs)));
  return args.sorts_values ? CopyBytes(args.values, pairs.keys[1 - pairs.current], count * width)
                           : absl::OkStatus();
}

}  // namespace tensoryard::cuda
