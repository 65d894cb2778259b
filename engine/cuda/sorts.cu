#include <bit>

#include "engine/cuda/sort_keys.h"

namespace tensoryard::cuda {
namespace {

// A bitonic network over as many lines as fit, each filled up to a power of two. Ties go by index.
template <typename Key>
struct BlockSortKernel {
  struct Shared {
    Key keys[kLongestSortedInABlock];
    std::uint16_t indices[kLongestSortedInABlock];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const int padded = 1 << padded_bits;
    const std::int64_t first_line = block * (kLongestSortedInABlock >> padded_bits);
    const auto used = static_cast<int>(
        Least<std::int64_t>((args.lines - first_line) << padded_bits, kLongestSortedInABlock));
    const auto for_each = [&](int count, auto visit) {
      EachThread([&](int thread) {
        for (int i = thread; i < count; i += kBlockThreads) visit(i);
      });
    };
    const auto line_of = [&](int i) { return first_line + (i >> padded_bits); };
    for_each(used, [&](int i) {
      const int index = i & (padded - 1);
      shared.keys[i] =
          index < args.length ? args.KeyAt((line_of(i) * args.length) + index) : args.kLast;
      shared.indices[i] = static_cast<std::uint16_t>(index);
    });
    for (int size = 2; size <= padded; size *= 2) {
      for (int gap = size / 2; gap > 0; gap /= 2) {
        for_each(used / 2, [&](int pair) {
          const int low = (2 * pair) - (pair & (gap - 1));
          const bool ascends = (low & size & (padded - 1)) == 0;
          PutInOrder(shared, ascends ? low : low + gap, ascends ? low + gap : low);
        });
      }
    }
    for_each(used, [&](int i) {
      const int index = i & (padded - 1);
      if (index >= args.count) return;
      if (args.out != nullptr) args.out[(line_of(i) * args.count) + index] = shared.indices[i];
      if (args.sorts_values)
        shared.keys[i] =
            args.BitsWithKey(shared.keys[i], (line_of(i) * args.length) + shared.indices[i]);
    });
    for_each(args.sorts_values ? used : 0, [&](int i) {
      const int index = i & (padded - 1);
      if (index < args.length)
        static_cast<Key*>(args.values)[(line_of(i) * args.length) + index] = shared.keys[i];
    });
  }

  TY_HOST_DEVICE static void PutInOrder(Shared& shared, int earlier, int later) {
    const Key a = shared.keys[earlier];
    const Key b = shared.keys[later];
    const std::uint16_t i = shared.indices[earlier];
    const std::uint16_t j = shared.indices[later];
    if (a < b || (a == b && i < j)) return;
    shared.keys[earlier] = b;
    shared.keys[later] = a;
    shared.indices[earlier] = j;
    shared.indices[later] = i;
  }

  Keyed<Key> args;
  int padded_bits;
};

template <typename Key>
struct KeysKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    static_cast<Key*>(keys)[i] = args.KeyAt(i);
    positions[i] = static_cast<std::uint32_t>(i);
  }

  Keyed<Key> args;
  void* keys;
  std::uint32_t* positions;
};

struct LineKeysKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const { keys[i] = positions[i] / length; }

  std::uint32_t length;
  std::uint32_t* keys;
  const std::uint32_t* positions;
};

template <typename Key>
struct OrderResultsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t line = args.lines == 1 ? 0 : i / args.count;
    const std::int64_t position = positions[i + (line * (args.length - args.count))];
    if (args.out != nullptr) args.out[i] = position - (line * args.length);
    if (!args.sorts_values) return;
    static_cast<Key*>(sorted)[i] =
        args.lines == 1 ? args.BitsWithKey(static_cast<const Key*>(keys)[i], position)
                        : args.BitsAt(position);
  }

  Keyed<Key> args;
  void* keys;
  std::uint32_t* positions;
  void* sorted;
};

// Eight threads share a chunk.
constexpr int kChunkWayBits = 3;

template <typename Key>
struct LeastKeysKernel {
  struct Shared {
    Key least[kBlockThreads];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    constexpr int kWays = 1 << kChunkWayBits;
    const auto chunk_of = [&](int thread) { return ((block * kBlockThreads) + thread) / kWays; };
    EachThread([&](int thread) {
      const std::int64_t line = chunk_of(thread) / chunks.count;
      const std::int64_t first = (chunk_of(thread) - (line * chunks.count)) * chunks.length;
      const std::int64_t end = line < args.lines ? Least(first + chunks.length, args.length) : 0;
      Key least = args.kLast;
      for (std::int64_t k = first + (thread % kWays); k < end; k += kWays)
        least = Least(least, args.KeyAt((line * args.length) + k));
      shared.least[thread] = least;
    });
    MergeAcross(shared.least, kChunkWayBits, 1, [](Key a, Key b) { return Least(a, b); });
    LastPhase([&](int thread) {
      if (thread % kWays == 0 && chunk_of(thread) < args.lines * chunks.count)
        static_cast<Key*>(chunks.least_keys)[chunk_of(thread)] = shared.least[thread];
    });
  }

  Keyed<Key> args;
  Chunks chunks;
};

template <typename Key>
struct CandidatesKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t choice = i / chunks.length;
    const std::int64_t index = (chunks.chosen[choice] * chunks.length) + (i % chunks.length);
    static_cast<Key*>(chunks.candidates)[i] =
        index < args.length ? args.KeyAt((choice / args.count * args.length) + index) : args.kLast;
  }

  Keyed<Key> args;
  Chunks chunks;
};

struct PlaceCandidatesKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t chunk = chunks.chosen[i - (i % args.count) + (args.out[i] / chunks.length)];
    args.out[i] = (chunk * chunks.length) + (args.out[i] % chunks.length);
  }

  OrderArgs args;
  Chunks chunks;
};

}  // namespace

cudaError_t LaunchSortInBlocks(cudaStream_t stream, const OrderArgs& args) {
  const int padded_bits = std::bit_width(static_cast<std::uint64_t>(args.length - 1));
  return LaunchByKey<BlockSortKernel>(
      stream, CeilDiv(args.lines, kLongestSortedInABlock >> padded_bits), args, padded_bits);
}

cudaError_t LaunchKeys(cudaStream_t stream, const OrderArgs& args, const KeyedPositions& pairs) {
  return LaunchByKey<KeysKernel>(stream, pairs.count, args, pairs.keys[pairs.current],
                                 pairs.positions[pairs.current]);
}

cudaError_t LaunchLineKeys(cudaStream_t stream, const OrderArgs& args,
                           const KeyedPositions& pairs) {
  return Launch(stream, pairs.count,
                LineKeysKernel{static_cast<std::uint32_t>(args.length),
                               static_cast<std::uint32_t*>(pairs.keys[pairs.current]),
                               pairs.positions[pairs.current]});
}

cudaError_t LaunchOrderResults(cudaStream_t stream, const OrderArgs& args,
                               const KeyedPositions& pairs) {
  return LaunchByKey<OrderResultsKernel>(stream, args.lines * args.count, args,
                                         pairs.keys[pairs.current], pairs.positions[pairs.current],
                                         pairs.keys[1 - pairs.current]);
}

cudaError_t LaunchLeastKeys(cudaStream_t stream, const OrderArgs& args, const Chunks& chunks) {
  return LaunchByKey<LeastKeysKernel>(
      stream, CeilDiv((args.lines * chunks.count) << kChunkWayBits, kBlockThreads), args, chunks);
}

cudaError_t LaunchCandidates(cudaStream_t stream, const OrderArgs& args, const Chunks& chunks) {
  return LaunchByKey<CandidatesKernel>(stream, args.lines * args.count * chunks.length, args,
                                       chunks);
}

cudaError_t LaunchPlaceCandidates(cudaStream_t stream, const OrderArgs& args,
                                  const Chunks& chunks) {
  return Launch(stream, args.lines * args.count, PlaceCandidatesKernel{args, chunks});
}

}  // namespace tensoryard::cuda
