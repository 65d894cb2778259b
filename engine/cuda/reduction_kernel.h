#pragma once

// The kernel of every reduction, for any source of terms. The order in which it merges them depends
// on the extents alone, so a fused reduction gives the same bits as an unfused one.

#include "engine/backend/reducers.h"
#include "engine/cuda/block.h"
#include "engine/cuda/divisor.h"
#include "engine/cuda/pack.h"

namespace tensoryard::cuda {

// A thread takes this many neighbours of a line at a time.
inline constexpr int kGroupTerms = 8;

// One launch over the lines of (outer, length, inner). Each line is cut into `splits` pieces, and
// each piece is shared by `1 << way_bits` threads of one block.
struct ReducePass {
  TY_HOST_DEVICE std::int64_t lines() const { return outer * inner; }
  TY_HOST_DEVICE int slot_bits() const { return kBlockThreadBits - way_bits; }
  std::int64_t blocks() const { return blocks_per_split.value() * splits; }
  // The difference between the numbers of successive threads that share a piece. It is chosen so
  // that neighbouring threads read neighbouring memory.
  TY_HOST_DEVICE int way_step() const { return inner == 1 ? 1 : 1 << slot_bits(); }
  // Whether every group is adjacent in memory, and begins at a multiple of its size.
  bool has_even_groups() const { return inner == 1 && (outer == 1 || length % kGroupTerms == 0); }

  Reduction reduction;
  Finishing finishing;
  double term_count;  // The number of terms in each result, over all the passes.
  DType term_dtype = DType::kFloat64;
  bool reads_states;
  bool is_packed;  // Whether groups can be loaded as Packs.
  bool narrows;    // Whether results are stored in single precision.
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  Divisor by_inner;
  int way_bits;
  Divisor blocks_per_split;
  std::int64_t splits;
  std::int64_t split_length;
  const void* input;
  // With several splits, a reduction writes (outer, splits, inner) States here instead of results.
  void* out;
  // For a scan with several splits, the running totals of those States.
  const void* carries;
};

// What one thread of a pass works on.
struct Seat {
  TY_HOST_DEVICE Seat(const ReducePass& pass, std::int64_t block, int thread) {
    const bool is_along = pass.inner == 1;
    const int slot = is_along ? thread >> pass.way_bits : thread & (pass.way_step() - 1);
    way = is_along ? thread & ((1 << pass.way_bits) - 1) : thread >> pass.slot_bits();
    split = block / pass.blocks_per_split;
    const std::int64_t line =
        ((block - (split * pass.blocks_per_split.value())) << pass.slot_bits()) + slot;
    const std::int64_t outer = line / pass.by_inner;
    const std::int64_t inner = line - (outer * pass.inner);
    start = (outer * pass.length * pass.inner) + inner;
    total = (((outer * pass.splits) + split) * pass.inner) + inner;
    first = split * pass.split_length;
    end = pass.length - first < pass.split_length ? pass.length : first + pass.split_length;
    if (line >= pass.lines()) end = first;
  }

  TY_HOST_DEVICE bool is_idle() const { return end == first; }

  int way;
  std::int64_t split;
  std::int64_t start;  // The index of the line's first term.
  std::int64_t total;  // The index of the piece's total in the output.
  std::int64_t first;  // These two bound the piece, within the line.
  std::int64_t end;
};

// A source of terms that lie in memory. Every source gives one term with At, and if it
// `kHasGroups`, also a whole group with Group.
template <typename T>
struct DenseTerms {
  using GroupOfTerms = Pack<T, kGroupTerms>;
  static constexpr bool kHasGroups = !requires { T::kParts; };

  TY_HOST_DEVICE T At(std::int64_t index) const { return static_cast<const T*>(pass.input)[index]; }
  TY_HOST_DEVICE GroupOfTerms Group(std::int64_t index) const {
    if (pass.is_packed)
      return static_cast<const GroupOfTerms*>(
          pass.input)[static_cast<std::uint64_t>(index) / kGroupTerms];
    GroupOfTerms group;
    TY_UNROLL
    for (int j = 0; j < kGroupTerms; ++j) group.elements[j] = At(index + (j * pass.inner));
    return group;
  }

  const ReducePass& pass;
};

template <typename R, typename Term>
TY_HOST_DEVICE typename R::State StateOf(Term term, [[maybe_unused]] std::int64_t position) {
  if constexpr (std::is_same_v<Term, typename R::State>) {
    return term;
  } else {
    return R::Of(term, position);
  }
}

// Merges into `total` the group that begins at `position` of the line, as far as the piece goes.
template <typename R, typename Terms>
TY_HOST_DEVICE void MergeGroup(const ReducePass& pass, const Seat& seat, const Terms& terms,
                               std::int64_t position, typename R::State& total) {
  const std::int64_t end = position + kGroupTerms;
  if constexpr (Terms::kHasGroups) {
    if (end <= seat.end) {
      const auto group = terms.Group(seat.start + (position * pass.inner));
      TY_UNROLL
      for (int j = 0; j < kGroupTerms; ++j)
        total = R::Merge(total, R::Of(group.elements[j], position + j));
      return;
    }
  }
  TY_DO_NOT_UNROLL
  for (; position < end && position < seat.end; ++position)
    total = R::Merge(total, StateOf<R>(terms.At(seat.start + (position * pass.inner)), position));
}

template <typename R, typename Terms>
TY_HOST_DEVICE typename R::State TotalOfShare(const ReducePass& pass, const Seat& seat,
                                              const Terms& terms) {
  typename R::State total = R::Identity();
  TY_DO_NOT_UNROLL
  for (std::int64_t position = seat.first + (std::int64_t{seat.way} * kGroupTerms);
       position < seat.end; position += kGroupTerms << pass.way_bits) {
    MergeGroup<R>(pass, seat, terms, position, total);
  }
  return total;
}

template <typename R>
TY_HOST_DEVICE void StoreTotal(const ReducePass& pass, std::int64_t at, typename R::State total) {
  using Result = reducer::ResultOf<R>;
  if (pass.splits > 1) {
    static_cast<typename R::State*>(pass.out)[at] = total;
    return;
  }
  const Result result = R::Finish(total, pass.finishing, pass.term_count);
  if constexpr (std::is_same_v<RealOf<Result>, double>) {
    using Narrow = std::conditional_t<kIsComplex<Result>, Complex<float>, float>;
    if (pass.narrows) {
      static_cast<Narrow*>(pass.out)[at] = Cast<Narrow>(result);
      return;
    }
  }
  static_cast<Result*>(pass.out)[at] = result;
}

// A block's shared memory, which has a State for each thread.
template <typename R>
struct BlockTotals {
  typename R::State of[kBlockThreads];
};

// Runs one block of a reduction. `share(seat)` must return the thread's TotalOfShare.
template <typename R, typename Share>
TY_HOST_DEVICE void ReduceBlock(const ReducePass& pass, std::int64_t block, BlockTotals<R>& totals,
                                Share share) {
  using State = typename R::State;
  LastPhase([&](int thread) {
    const Seat seat(pass, block, thread);
    const State total = share(seat);
    if (pass.way_bits > 0) {
      totals.of[thread] = total;
    } else if (!seat.is_idle()) {
      StoreTotal<R>(pass, seat.total, total);
    }
  });
  if (pass.way_bits == 0) return;
  Barrier();
  MergeAcross(totals.of, pass.way_bits, pass.way_step(),
              [](State a, State b) { return R::Merge(a, b); });
  LastPhase([&](int thread) {
    if ((thread & ((pass.way_step() << pass.way_bits) - 1)) >= pass.way_step()) return;
    const Seat seat(pass, block, thread);
    if (!seat.is_idle()) StoreTotal<R>(pass, seat.total, totals.of[thread]);
  });
}

}  // namespace tensoryard::cuda
