// Running sums, products and extremes. Each line is taken in order, in the States of the reducers.

#include <algorithm>
#include <array>

#include "engine/backend/reducers.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/evaluator.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/scan_loops.h"

namespace tensoryard::cpu {
namespace {

// Fewer columns than this are not worth a vector loop.
constexpr std::int64_t kFewestLanes = 8;

// Adds a term to a State, and gives the total so far.
template <typename R, typename T>
[[gnu::always_inline]] inline auto Advance(typename R::State& state, T term) {
  if constexpr (std::is_same_v<R, reducer::Product<T>> && std::is_floating_point_v<T>) {
    // Rescaling at every step would make each wait several times as long for the one before.
    auto& [factor, exponent] = state.of;
    const double plain = factor * term;
    // One comparison of the exponent's bits tells whether the size is from 2^-500 to below 2^500.
    const std::uint64_t biased = BitsAs<std::uint64_t>(plain) << 1 >> 53;
    const bool is_middling = biased - (1023 - 500) < 1000;
    if (is_middling && BitsAs<std::uint64_t>(exponent) == 0) [[likely]]
      return factor = plain;
    if (is_middling || factor == 0) {
      factor = plain;
    } else {
      state = R::Merge(R::Normalized(factor, exponent), R::Of(term, 0));
    }
    if (exponent == 0) return factor;
    if (exponent < -1600) return factor * 0;
  } else if constexpr (std::is_same_v<R, reducer::Sum<double>>) {
    if (state.of[1] == 0 && std::fabs(term) < reducer::Sum<double>::kLargestUsualTerm)
      return state.of[0] += term;
    state = R::Merge(state, R::Of(term, 0));
  } else {
    state = R::Merge(state, R::Of(term, 0));
  }
  return R::Finish(state, {}, 0);
}

template <typename R, typename T>
class Scanner {
 public:
  Scanner(const Stream& stream, const ReduceArgs& args, const EvaluationPlan& plan)
      : stream_(stream), args_(args), evaluator_(plan) {}

  // Scans `slabs` whole (length, inner) slabs from number `first` on. `inner` is at most a block.
  void WholeSlabs(std::int64_t first, std::int64_t slabs) {
    const std::int64_t inner = args_.inner;
    const std::int64_t step = block_ / inner;
    const std::int64_t end = (first + slabs) * args_.length;
    std::int64_t left_in_slab = 0;
    for (std::int64_t row = first * args_.length; row < end && !stream_.cancelled(); row += step) {
      const std::int64_t rows = std::min(step, end - row);
      const T* terms = Terms(row * inner, rows * inner);
      Result* const results = RoomFor(row * inner);
      for (std::int64_t done = 0; done < rows;) {
        const bool starts = left_in_slab == 0;
        if (starts) left_in_slab = args_.length;
        const std::int64_t some = std::min(left_in_slab, rows - done);
        AdvanceRows(starts, some, inner, terms + (done * inner), results + (done * inner));
        done += some;
        left_in_slab -= some;
      }
      Store(row * inner, rows * inner);
    }
  }

  // Scans `lines` lines from number `first` on. They are dense, and several fit in a block.
  void ShortLines(std::int64_t first, std::int64_t lines) {
    const std::int64_t length = args_.length;
    const std::int64_t step = block_ / length * length;
    const std::int64_t end = (first + lines) * length;
    for (std::int64_t at = first * length; at < end && !stream_.cancelled(); at += step) {
      const std::int64_t count = std::min(step, end - at);
      const T* __restrict const terms = Terms(at, count);
      Result* __restrict const results = RoomFor(at);
      for (std::int64_t line = 0; line < count; line += length) {
        typename R::State state = R::Identity();
        for (std::int64_t k = line; k < line + length; ++k)
          results[k] = Advance<R>(state, terms[k]);
      }
      Store(at, count);
    }
  }

  // Scans some columns of one slab.
  void Columns(std::int64_t slab, std::int64_t column, std::int64_t columns) {
    for (std::int64_t row = 0; row < args_.length && !stream_.cancelled(); ++row) {
      const std::int64_t first = (((slab * args_.length) + row) * args_.inner) + column;
      evaluator_.Expect(first + args_.inner, columns);
      Prefetch(Out(first + args_.inner), columns * ItemSize(args_.out_dtype));
      AdvanceRows(row == 0, 1, columns, Terms(first, columns), RoomFor(first));
      Store(first, columns);
    }
  }

 private:
  using Result = reducer::ResultOf<R>;

  const T* Terms(std::int64_t first, std::int64_t count) {
    return reinterpret_cast<const T*>(evaluator_.Values(first, count));
  }

  void AdvanceRows(bool starts, std::int64_t rows, std::int64_t columns, const T* terms,
                   Result* results) {
    if (columns >= kFewestLanes)
      return scan_columns_(totals_, starts, rows, columns, terms, results);
    if (starts) states_.fill(R::Identity());
    // Each step waits for the one before it in its column, so several columns go side by side.
    for (std::int64_t j = 0; j < columns; j += 3) {
      const auto advance = columns - j == 1   ? AdvanceColumns<1>
                           : columns - j == 2 ? AdvanceColumns<2>
                                              : AdvanceColumns<3>;
      advance(&states_[j], rows, columns, terms + j, results + j);
    }
  }

  template <int kColumns>
  static void AdvanceColumns(typename R::State* states, std::int64_t rows, std::int64_t pitch,
                             const T* __restrict terms, Result* __restrict results) {
    std::array<typename R::State, kColumns> own;
    std::copy_n(states, kColumns, own.begin());
    for (std::int64_t at = 0; at < rows * pitch; at += pitch) {
#pragma GCC unroll 3
      for (int j = 0; j < kColumns; ++j) results[at + j] = Advance<R>(own[j], terms[at + j]);
    }
    std::ranges::copy(own, states);
  }

  std::byte* Out(std::int64_t first) const {
    return static_cast<std::byte*>(args_.out) + (first * ItemSize(args_.out_dtype));
  }

  // Results that need no rounding are written straight to their place. The others wait for Store.
  Result* RoomFor(std::int64_t first) {
    return rounds_ ? results_ : reinterpret_cast<Result*>(Out(first));
  }
  void Store(std::int64_t first, std::int64_t count) const {
    if (rounds_) round_(Out(first), results_, count);
  }

  const Stream& stream_;
  const ReduceArgs& args_;
  const std::int64_t block_ = Threshold(kEvaluatedBlock, 32);
  const bool rounds_ = args_.out_dtype != DTypeOf<Result>();
  const Converter round_{args_.out_dtype, DTypeOf<Result>()};
  Evaluator evaluator_;
  const ScanLoop scan_columns_ = ScanLoopFor(args_.reduction, args_.terms.result_dtype());
  // The vector loop keeps its States here.
  Totals totals_;
  // Columns that are too few for the vector loop keep theirs here.
  std::array<typename R::State, kFewestLanes> states_;
  Result results_[kEvaluatedBlock];
};

template <typename R, typename T>
absl::Status ScanAs(CpuStream& stream, const ReduceArgs& args) {
  const EvaluationPlan plan(args.terms, kEvaluatedBlock);
  const std::int64_t block = Threshold(kEvaluatedBlock, 32);
  const std::int64_t terms_per_task = Threshold(64 * kKiB, 64);
  // The columns of a few large slabs are cut into more bands, so that every core has one.
  const bool has_large_slabs = args.length * args.inner >= 2 * terms_per_task;
  const std::int64_t bands_for_cores =
      std::min(CeilDiv(stream.cores(), args.outer), args.inner / Threshold(128, 4));
  const std::int64_t bands =
      std::max(CeilDiv(args.inner, block), has_large_slabs ? bands_for_cores : 1);
  if (bands == 1) {
    const bool has_short_lines = args.inner == 1 && args.length <= block / 8;
    const std::int64_t step = CeilDiv(terms_per_task, args.length * args.inner);
    return stream.ForEach(CeilDiv(args.outer, step), [&](std::int64_t i) {
      Scanner<R, T> scanner(stream, args, plan);
      const std::int64_t slabs = std::min(step, args.outer - (i * step));
      if (has_short_lines) return scanner.ShortLines(i * step, slabs);
      scanner.WholeSlabs(i * step, slabs);
    });
  }
  return stream.ForEach(args.outer * bands, [&](std::int64_t i) {
    const std::int64_t first = i % bands * args.inner / bands;
    const std::int64_t end = ((i % bands) + 1) * args.inner / bands;
    Scanner<R, T>(stream, args, plan).Columns(i / bands, first, end - first);
  });
}

}  // namespace

absl::Status CpuStream::Scan(const ReduceArgs& args) {
  absl::Status status;
  VisitReducer(args.reduction, args.terms.result_dtype(), [&]<typename R, typename T>(R, T) {
    if constexpr (reducer::kIsScanned<R, T>) status = ScanAs<R, T>(*this, args);
  });
  return status;
}

}  // namespace tensoryard::cpu
