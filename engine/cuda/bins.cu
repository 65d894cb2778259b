// Finding each value's bin, and counting the values in each.

#include "engine/backend/ordering.h"
#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

template <typename T>
struct BinFinder {
  // The bin of value number `i`, or the number of bins if it has none.
  TY_HOST_DEVICE std::int64_t operator()(std::int64_t i) const {
    const T value = static_cast<const T*>(args.values.data)[i];
    if constexpr (std::is_same_v<T, std::int64_t>) {
      if (args.edges == nullptr) {
        if (value >= 0 && value < args.bins) return value;
        reporter.Report({IndexFault::Kind::kSparse, value, args.bins});
        return args.bins;
      }
    }
    const T* edges = static_cast<const T*>(args.edges);
    if (!(value >= edges[0] && value <= edges[args.bins])) return args.bins;
    // Most edges are evenly spaced. Any others only make this guess wrong.
    const auto low = static_cast<float>(edges[0]);
    const float share =
        (static_cast<float>(value) - low) / (static_cast<float>(edges[args.bins]) - low);
    if (share >= 0 && share < 1) {
      const auto guess =
          Least(static_cast<std::int64_t>(share * static_cast<float>(args.bins)), args.bins - 1);
      if (edges[guess] <= value && value < edges[guess + 1]) return guess;
    }
    return Bisect(1, args.bins, [&](std::int64_t at) { return edges[at] <= value; }) - 1;
  }

  BinArgs args;
  FaultReporter reporter;
};

template <typename T>
struct BinTargetsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const { targets.Set(i, bin_of(i)); }

  BinFinder<T> bin_of;
  Targets targets;
};

// A block counts the first bins in its shared memory, so that a few bins are not contended for by
// the whole GPU.
template <typename T>
struct BinCountsKernel {
  static constexpr std::int64_t kValuesInBlock = 64 * kBlockThreads;
  static constexpr std::int64_t kSharedBins = 4096;
  struct Shared {
    unsigned counts[kSharedBins];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const BinArgs& args = bin_of.args;
    auto* const counts = static_cast<Counter*>(args.out);
    const std::int64_t shared_bins = Least(args.bins, kSharedBins);
    EachThread([&](int thread) {
      for (std::int64_t bin = thread; bin < shared_bins; bin += kBlockThreads)
        shared.counts[bin] = 0;
    });
    EachThread([&](int thread) {
      const std::int64_t end = Least((block + 1) * kValuesInBlock, args.count);
      for (std::int64_t i = (block * kValuesInBlock) + thread; i < end; i += kBlockThreads) {
        const std::int64_t bin = bin_of(i);
        if (bin < shared_bins) {
          AtomicAdd(&shared.counts[bin], 1U);
        } else if (bin < args.bins) {
          AtomicAdd(&counts[bin], Counter{1});
        }
      }
    });
    LastPhase([&](int thread) {
      for (std::int64_t bin = thread; bin < shared_bins; bin += kBlockThreads) {
        if (shared.counts[bin] != 0) AtomicAdd(&counts[bin], Counter{shared.counts[bin]});
      }
    });
  }

  BinFinder<T> bin_of;
};

}  // namespace

cudaError_t LaunchBinTargets(cudaStream_t stream, const BinArgs& args, const Targets& targets,
                             const FaultReporter& reporter) {
  return VisitOrdered(args.dtype, [&]<typename T>(T) {
    return Launch(stream, args.count, BinTargetsKernel<T>{{args, reporter}, targets});
  });
}

cudaError_t LaunchBinCounts(cudaStream_t stream, const BinArgs& args,
                            const FaultReporter& reporter) {
  return VisitOrdered(args.dtype, [&]<typename T>(T) {
    return LaunchBlocks(stream, CeilDiv(args.count, BinCountsKernel<T>::kValuesInBlock),
                        BinCountsKernel<T>{{args, reporter}});
  });
}

}  // namespace tensoryard::cuda
