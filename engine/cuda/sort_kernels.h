#pragma once

// Queues the kernels that sort short lines, and that go before and after CUB's sort of long ones.
// A key is an unsigned integer as wide as its value, and in the order that is asked for.

#include "engine/backend/array_args.h"
#include "engine/cuda/cub_calls.h"

namespace tensoryard::cuda {

// The arguments of a sort or an argsort. The indices are written unless `out` is null.
struct OrderArgs : ArgsortArgs {
  bool sorts_values;
  int key_bits;  // The higher bits of every key are zero.
};

inline constexpr int kLongestSortedInABlock = 2048;
cudaError_t LaunchSortInBlocks(cudaStream_t stream, const OrderArgs& args);

inline constexpr int kMostPlacesInABlock = 6;
struct FewPlaces {
  int count;
  unsigned at[kMostPlacesInABlock];  // Ascending.
};
// Writes the lines, which have fewer than 2^32 values, to `out`, partitioned at those places.
cudaError_t LaunchPartitionInBlocks(cudaStream_t stream, const OrderArgs& args,
                                    const FewPlaces& places, void* out);

// Fills the current arrays with each value's key and position.
cudaError_t LaunchKeys(cudaStream_t stream, const OrderArgs& args, const KeyedPositions& pairs);
// Replaces each key with the uint32 number of its position's line.
cudaError_t LaunchLineKeys(cudaStream_t stream, const OrderArgs& args, const KeyedPositions& pairs);
// Writes the indices, and puts the sorted values in the array of keys that is not current.
cudaError_t LaunchOrderResults(cudaStream_t stream, const OrderArgs& args,
                               const KeyedPositions& pairs);

// Lines cut into chunks, to find the first k values of each without a full sort. Those values all
// lie in the k chunks whose least keys come first.
struct Chunks {
  std::int64_t length;
  std::int64_t count;    // The number of chunks in each line.
  void* least_keys;      // The least key of each chunk.
  std::int64_t* chosen;  // For each line, the numbers of `args.count` chunks, ascending.
  void* candidates;      // The keys in the chosen chunks, padded with the largest key.
};
cudaError_t LaunchLeastKeys(cudaStream_t stream, const OrderArgs& args, const Chunks& chunks);
cudaError_t LaunchCandidates(cudaStream_t stream, const OrderArgs& args, const Chunks& chunks);
// Turns `args.out` from indices among the candidates into indices in the line.
cudaError_t LaunchPlaceCandidates(cudaStream_t stream, const OrderArgs& args, const Chunks& chunks);

}  // namespace tensoryard::cuda
