// Kernels that follow the true values of a mask. A block takes a tile of it. One launch counts each
// tile's true values, and once those are totalled, another knows where each belongs.

#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

constexpr int kInWord = kMaskTileLength / kBlockThreads;

TY_HOST_DEVICE int OnesIn(unsigned word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

// Gives a bit for each of `kInWord` neighbouring values. Those past the end are false.
TY_HOST_DEVICE unsigned WordOf(const MaskTiles& tiles, std::int64_t tile, int thread) {
  using Bytes = Pack<std::uint8_t, kInWord>;
  const std::int64_t first = (tile * kMaskTileLength) + (std::int64_t{thread} * kInWord);
  const std::uint8_t* const from = tiles.mask + first;
  Bytes bytes;
  if (first + kInWord <= tiles.length && reinterpret_cast<std::uintptr_t>(from) % kInWord == 0) {
    bytes = *reinterpret_cast<const Bytes*>(from);
  } else {
    TY_UNROLL
    for (int i = 0; i < kInWord; ++i) bytes.elements[i] = first + i < tiles.length ? from[i] : 0;
  }
  unsigned word = 0;
  TY_UNROLL
  for (int i = 0; i < kInWord; ++i) word |= bytes.elements[i] != 0 ? 1U << i : 0;
  return word;
}

struct CountTruesKernel {
  struct Shared {
    int counts[kBlockThreads];
  };

  TY_HOST_DEVICE void operator()(std::int64_t tile, Shared& shared) const {
    EachThread([&](int thread) { shared.counts[thread] = OnesIn(WordOf(tiles, tile, thread)); });
    MergeAcross(shared.counts, kBlockThreadBits, 1, [](int a, int b) { return a + b; });
    LastPhase([&](int thread) {
      if (thread == 0) tiles.trues[tile] = shared.counts[0];
    });
  }

  MaskTiles tiles;
};

// For each true value, a Follower gets its position in the mask and its number among the true ones.
template <typename Follower>
struct FollowMaskKernel {
  // The words are totalled in squads of this many, and then the squads are.
  static constexpr int kSquad = 16;
  struct Shared {
    unsigned words[kBlockThreads];
    int before[kBlockThreads];
    int in_squad[kBlockThreads / kSquad];
  };

  TY_HOST_DEVICE void operator()(std::int64_t tile, Shared& shared) const {
    const std::int64_t earlier = tile == 0 ? 0 : tiles.trues[tile - 1];
    if (tiles.trues[tile] == earlier) return;
    EachThread([&](int thread) { shared.words[thread] = WordOf(tiles, tile, thread); });
    EachThread([&](int thread) {
      int before = 0;
      for (int i = thread - (thread % kSquad); i < thread; ++i) before += OnesIn(shared.words[i]);
      shared.before[thread] = before;
      if (thread % kSquad == kSquad - 1)
        shared.in_squad[thread / kSquad] = before + OnesIn(shared.words[thread]);
    });
    EachThread([&](int thread) {
      for (int i = 0; i < thread / kSquad; ++i) shared.before[thread] += shared.in_squad[i];
    });
    LastPhase([&](int thread) {
      // Here neighbouring threads take neighbouring values.
      const auto for_each_true = [&](auto visit) {
        TY_UNROLL
        for (int j = 0; j < kInWord; ++j) {
          const int at = (j * kBlockThreads) + thread;
          const unsigned word = shared.words[at / kInWord];
          const unsigned bit = 1U << (at % kInWord);
          if ((word & bit) == 0) continue;
          visit(j, (tile * kMaskTileLength) + at,
                earlier + shared.before[at / kInWord] + OnesIn(word & (bit - 1)));
        }
      };
      decltype(follower.Load(0, 0)) values[kInWord] = {};
      for_each_true([&](int j, auto... place) { values[j] = follower.Load(place...); });
      for_each_true([&](int j, auto... place) { follower.Store(place..., values[j]); });
    });
  }

  MaskTiles tiles;
  Follower follower;
};

struct PositionLister {
  TY_HOST_DEVICE static bool Load(std::int64_t /*position*/, std::int64_t /*number*/) {
    return true;
  }
  TY_HOST_DEVICE void Store(std::int64_t position, std::int64_t number, bool /*loaded*/) const {
    positions[number] = position;
  }

  std::int64_t* positions;
};

template <typename T>
struct MaskedMover {
  using Unit = Pack<T, 1>;

  TY_HOST_DEVICE Unit Load(std::int64_t position, std::int64_t number) const {
    return from[to_whole ? number : position];
  }
  TY_HOST_DEVICE void Store(std::int64_t position, std::int64_t number, Unit value) const {
    to[to_whole ? position : number] = value;
  }

  bool to_whole;
  Unit* to;
  const Unit* from;
};

template <typename Follower>
cudaError_t FollowMask(cudaStream_t stream, const MaskTiles& tiles, const Follower& follower) {
  return LaunchBlocks(stream, tiles.count(), FollowMaskKernel<Follower>{tiles, follower});
}

}  // namespace

cudaError_t LaunchCountTrues(cudaStream_t stream, const MaskTiles& tiles) {
  return LaunchBlocks(stream, tiles.count(), CountTruesKernel{tiles});
}

cudaError_t LaunchListTrues(cudaStream_t stream, const MaskTiles& tiles, std::int64_t* positions) {
  return FollowMask(stream, tiles, PositionLister{positions});
}

cudaError_t LaunchMoveMasked(cudaStream_t stream, const MaskTiles& tiles, const MaskedArgs& args) {
  return VisitWidth(args.width, [&]<typename T>(T) {
    auto* const whole = static_cast<Pack<T, 1>*>(args.whole);
    auto* const picked = static_cast<Pack<T, 1>*>(args.picked);
    return FollowMask(
        stream, tiles,
        args.to_whole ? MaskedMover<T>{true, whole, picked} : MaskedMover<T>{false, picked, whole});
  });
}

}  // namespace tensoryard::cuda
