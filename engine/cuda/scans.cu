// Running totals. CUB's would round differently from one run to the next.

#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

// A block goes along its pieces a tile at a time, with one group for each thread. T is the type of
// the terms and of the results, and may be the reducer's State.
template <typename R, typename T>
struct ScanKernel {
  using State = typename R::State;
  struct Shared {
    State totals[2][kBlockThreads];
    State before_tile[kBlockThreads];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const int ways = 1 << pass.way_bits;
    const int step = pass.way_step();
    EachThread([&](int thread) {
      const Seat seat(pass, block, thread);
      shared.before_tile[thread] =
          seat.split == 0 || seat.is_idle()
              ? R::Identity()
              : static_cast<const State*>(pass.carries)[seat.total - pass.inner];
    });
    const Seat leader(pass, block, 0);
    for (std::int64_t tile = leader.first; tile < leader.end;
         tile += kGroupTerms << pass.way_bits) {
      EachThread([&](int thread) {
        const Seat seat(pass, block, thread);
        State total = R::Identity();
        MergeGroup<R>(pass, seat, DenseTerms<T>{pass},
                      tile + (std::int64_t{seat.way} * kGroupTerms), total);
        shared.totals[0][thread] = total;
      });
      for (int bit = 0; bit < pass.way_bits; ++bit) {
        EachThread([&](int thread) {
          const State* from = shared.totals[bit % 2];
          const bool has_earlier = (thread & ((ways * step) - 1)) >= (step << bit);
          shared.totals[1 - (bit % 2)][thread] =
              has_earlier ? R::Merge(from[thread - (step << bit)], from[thread]) : from[thread];
        });
      }
      EachThread([&](int thread) {
        const Seat seat(pass, block, thread);
        const State* running = shared.totals[pass.way_bits % 2];
        const State before = shared.before_tile[thread];
        WriteGroup(seat, tile + (std::int64_t{seat.way} * kGroupTerms),
                   seat.way == 0 ? before : R::Merge(before, running[thread - step]));
        shared.before_tile[thread] =
            R::Merge(before, running[thread + ((ways - 1 - seat.way) * step)]);
      });
    }
  }

  TY_HOST_DEVICE T Next(State& total, T term) const {
    total = R::Merge(total, StateOf<R>(term, 0));
    if constexpr (std::is_same_v<T, State>) {
      return total;
    } else {
      return Cast<T>(R::Finish(total, Finishing(), 0));
    }
  }

  TY_HOST_DEVICE void WriteGroup(const Seat& seat, std::int64_t position, State total) const {
    const DenseTerms<T> terms = {pass};
    const std::int64_t end = position + kGroupTerms;
    T* const out = static_cast<T*>(pass.out);
    if constexpr (DenseTerms<T>::kHasGroups) {
      if (pass.is_packed && end <= seat.end) {
        auto group = terms.Group(seat.start + position);
        TY_UNROLL
        for (T& element : group.elements) element = Next(total, element);
        StorePack(out + seat.start + position, group);
        return;
      }
    }
    TY_DO_NOT_UNROLL
    for (; position < Least(end, seat.end); ++position) {
      const std::int64_t at = seat.start + (position * pass.inner);
      out[at] = Next(total, terms.At(at));
    }
  }

  ReducePass pass;
};

template <typename R, typename T>
cudaError_t LaunchScanOf(cudaStream_t stream, const ReducePass& pass) {
  return pass.reads_states
             ? LaunchBlocks(stream, pass.blocks(), ScanKernel<R, typename R::State>{pass})
             : LaunchBlocks(stream, pass.blocks(), ScanKernel<R, T>{pass});
}

}  // namespace

cudaError_t LaunchScan(cudaStream_t stream, const ReducePass& pass) {
  cudaError_t error = cudaErrorInvalidValue;
  VisitReducer(pass.reduction, pass.term_dtype, [&]<typename R, typename T>(R, T) {
    if constexpr (reducer::kIsScanned<R, T>) error = LaunchScanOf<R, T>(stream, pass);
  });
  return error;
}

}  // namespace tensoryard::cuda
