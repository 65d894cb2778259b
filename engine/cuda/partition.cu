// Partitions, with a block for each line. It finds the key at each place a byte at a time, and then
// deals the values into the classes that lie below, at and between those keys.

#include "engine/cuda/sort_keys.h"

namespace tensoryard::cuda {
namespace {

template <typename Key>
struct PartitionKernel {
  static constexpr int kDigitBits = kBlockThreadBits;
  static constexpr int kMostClasses = (2 * kMostPlacesInABlock) + 1;
  struct Shared {
    // First for each place and digit, and then for each class and thread.
    unsigned counts[kMostClasses][kBlockThreads + 1];
    // The digits of each place's key that are known, and its rank among the keys that share them.
    Key known[kMostPlacesInABlock];
    unsigned rank[kMostPlacesInABlock];
  };

  // Calls `visit(position, key)` for the thread's share of the line.
  template <typename Visitor>
  TY_HOST_DEVICE void EachKey(std::int64_t line, int thread, Visitor visit) const {
    constexpr int kAtOnce = 4;
    const std::int64_t end = (line + 1) * args.length;
    TY_DO_NOT_UNROLL
    for (std::int64_t first = end - args.length + thread; first < end;
         first += kAtOnce * kBlockThreads) {
      Key keys[kAtOnce];
      TY_UNROLL
      for (std::int64_t j = 0; j < kAtOnce; ++j)
        keys[j] = args.KeyAt(Least(first + (j * kBlockThreads), end - 1));
      TY_UNROLL
      for (std::int64_t j = 0; j < kAtOnce; ++j) {
        if (first + (j * kBlockThreads) < end) visit(first + (j * kBlockThreads), keys[j]);
      }
    }
  }

  TY_HOST_DEVICE void FindDigits(std::int64_t line, int shift, Shared& shared) const {
    // A place whose known digits are those of the place before it uses that one's counts.
    const auto is_first = [&](int place) {
      return place == 0 || shared.known[place] != shared.known[place - 1];
    };
    EachThread([&](int thread) {
      for (int place = 0; place < places.count; ++place) shared.counts[place][thread] = 0;
    });
    EachThread([&](int thread) {
      for (int place = 0; place < places.count; ++place) {
        if (!is_first(place)) continue;
        const Key known = shared.known[place];
        EachKey(line, thread, [&](std::int64_t /*at*/, Key key) {
          if (key >> shift >> kDigitBits == known)
            AtomicAdd(&shared.counts[place][(key >> shift) % kBlockThreads], 1U);
        });
      }
    });
    EachThread([&](int place) {
      if (place >= places.count) return;
      int counted = place;
      while (!is_first(counted)) --counted;
      const unsigned* counts = shared.counts[counted];
      unsigned digit = 0;
      unsigned rank = shared.rank[place];
      for (; rank >= counts[digit]; ++digit) rank -= counts[digit];
      shared.rank[place] = rank;
      shared.counts[place][kBlockThreads] = digit;
    });
    EachThread([&](int place) {
      if (place < places.count)
        shared.known[place] =
            (shared.known[place] << kDigitBits) | shared.counts[place][kBlockThreads];
    });
  }

  TY_HOST_DEVICE int ClassOf(Key key, const Shared& shared) const {
    int kind = 0;
    for (int place = 0; place < places.count; ++place)
      kind += (key >= shared.known[place] ? 1 : 0) + (key > shared.known[place] ? 1 : 0);
    return kind;
  }

  TY_HOST_DEVICE void operator()(std::int64_t line, Shared& shared) const {
    EachThread([&](int place) {
      if (place >= places.count) return;
      shared.known[place] = 0;
      shared.rank[place] = places.at[place];
    });
    for (int shift = (8 * sizeof(Key)) - kDigitBits; shift >= 0; shift -= kDigitBits)
      FindDigits(line, shift, shared);
    const int classes = (2 * places.count) + 1;
    EachThread([&](int thread) {
      for (int kind = 0; kind < classes; ++kind) shared.counts[kind][thread] = 0;
      EachKey(line, thread,
              [&](std::int64_t /*at*/, Key key) { ++shared.counts[ClassOf(key, shared)][thread]; });
    });
    // Each count becomes the total of those before it, and the spare one that of the whole class.
    EachThread([&](int kind) {
      if (kind >= classes) return;
      unsigned total = 0;
      for (unsigned& count : shared.counts[kind]) {
        const unsigned own = count;
        count = total;
        total += own;
      }
    });
    LastPhase([&](int thread) {
      unsigned before = 0;
      for (int kind = 0; kind < classes; before += shared.counts[kind++][kBlockThreads])
        shared.counts[kind][thread] += before;
      Key* const to = static_cast<Key*>(out) + (line * args.length);
      EachKey(line, thread, [&](std::int64_t at, Key key) {
        to[shared.counts[ClassOf(key, shared)][thread]++] = args.BitsWithKey(key, at);
      });
    });
  }

  Keyed<Key> args;
  FewPlaces places;
  void* out;
};

}  // namespace

cudaError_t LaunchPartitionInBlocks(cudaStream_t stream, const OrderArgs& args,
                                    const FewPlaces& places, void* out) {
  return LaunchByKey<PartitionKernel>(stream, args.lines, args, places, out);
}

}  // namespace tensoryard::cuda
