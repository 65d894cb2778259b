// Reductions. Terms are combined as a balanced tree with short runs for leaves. The tree depends on
// (outer, length, inner) alone: not on the threads, nor on whether the terms are stored or
// computed.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "engine/backend/device.h"
#include "engine/core/assertion.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/partial_totals.h"
#include "engine/cpu/reduce_loops.h"

namespace tensoryard::cpu {
namespace {

// Consecutive outputs, or consecutive terms of each.
struct Stretch {
  std::int64_t first;
  std::int64_t count;
};

// Calls `leaf(part, totals)` on parts of at most `leaf_length`, and merges what they give.
void MergeAsTree(const ReduceLoops& loops, Stretch whole, std::int64_t leaf_length,
                 std::int64_t lanes, Totals& totals, absl::FunctionRef<void(Stretch, Totals&)> leaf,
                 const Stream& stream) {
  if (stream.cancelled()) return loops.clear(totals, lanes);
  if (whole.count <= leaf_length) return leaf(whole, totals);
  const std::int64_t half = RoundUp(whole.count / 2, leaf_length);
  Totals second;
  MergeAsTree(loops, {whole.first, half}, leaf_length, lanes, totals, leaf, stream);
  MergeAsTree(loops, {whole.first + half, whole.count - half}, leaf_length, lanes, second, leaf,
              stream);
  loops.merge(totals, lanes, second, 0, 0);
}

class Reducer {
 public:
  Reducer(CpuStream& stream, const ReduceArgs& args)
      : stream_(stream),
        args_(args),
        plan_(args.terms, std::max(row_block_, kEvaluatedBlock)),
        loops_(ReduceLoopsFor(args.reduction, args.terms.result_dtype())),
        round_(args.out_dtype, loops_.result_dtype),
        width_(ItemSize(args.terms.result_dtype())) {
    TY_ASSERT(args.outer * args.length * args.inner == args.terms.walk.count());
    if (has_small_slabs()) {
      group_ = std::max<std::int64_t>(block_ / (args.length * args.inner), 1) * args.inner;
    } else if (args.inner == 1) {
      group_ = args.length > block_ ? 1 : std::min(block_, 16 * block_ / args.length);
    } else {
      group_ = CeilDiv(args.inner, CeilDiv(args.inner, block_));
      if (group_ < args.inner) group_ = RoundUp(group_, 32);
      groups_per_outer_ = CeilDiv(args.inner, group_);
    }
    groups_ = groups_per_outer_ > 1 ? args.outer * groups_per_outer_ : CeilDiv(outputs(), group_);
  }

  absl::Status Run() const {
    const std::int64_t terms_per_task =
        std::max(Threshold(256 * kKiB, 64) / (1 + (plan_.nanoseconds() / 4)), block_);
    // Few, long reductions are cut into parts. Their totals take under 1% of what the terms would.
    const std::int64_t state_bytes = loops_.parts * loops_.part_bytes;
    const std::int64_t part =
        groups_ >= 64 || (args_.inner == 1 && args_.length <= block_)
            ? args_.length
            : std::max({CeilDiv(Threshold(256 * kKiB, 64), std::min(group_, outputs())),
                        Threshold(128 * state_bytes, 32), CeilDiv(args_.length, 1024)});
    const std::int64_t parts = CeilDiv(args_.length, part);
    Block partials;
    if (parts > 1) {
      TY_ASSIGN_OR_RETURN(partials,
                          stream_.device().Allocate(parts * outputs() * state_bytes, stream_));
    }
    const std::int64_t per_task = CeilDiv(terms_per_task, std::min(part, args_.length) * group_);
    TY_RETURN_IF_ERROR(stream_.ForEach(CeilDiv(parts * groups_, per_task), [&](std::int64_t task) {
      Evaluator evaluator(plan_);
      Totals totals;
      const std::int64_t end = std::min((task + 1) * per_task, parts * groups_);
      for (std::int64_t i = task * per_task; i < end && !stream_.cancelled(); ++i) {
        const Stretch group = Group(i % groups_);
        const std::int64_t first = i / groups_ * part;
        Total(evaluator, group, {first, std::min(part, args_.length - first)}, totals);
        if (parts == 1) {
          Finish(group, totals);
          continue;
        }
        for (int p = 0; p < loops_.parts; ++p) {
          std::memcpy(Partial(partials, i / groups_, p, group), totals.parts[p],
                      group.count * loops_.part_bytes);
        }
      }
    }));
    return parts == 1 ? absl::OkStatus() : MergeParts(partials, parts);
  }

 private:
  // Fewer terms than this are not worth a loop of their own.
  static constexpr std::int64_t kShort = 32;

  std::int64_t outputs() const { return args_.outer * args_.inner; }
  bool has_small_slabs() const { return args_.length < kShort && args_.inner < kShort; }

  // The outputs that are totalled together, each in a lane.
  Stretch Group(std::int64_t number) const {
    if (groups_per_outer_ == 1)
      return {number * group_, std::min(group_, outputs() - (number * group_))};
    const std::int64_t column = number % groups_per_outer_ * group_;
    return {(number / groups_per_outer_ * args_.inner) + column,
            std::min(group_, args_.inner - column)};
  }

  std::byte* Partial(const Block& partials, std::int64_t number, int part, Stretch group) const {
    const std::int64_t array = (number * loops_.parts) + part;
    return partials.get() + (((array * outputs()) + group.first) * loops_.part_bytes);
  }

  absl::Status MergeParts(const Block& partials, std::int64_t parts) const {
    for (std::int64_t i = 0; i < groups_; ++i) {
      const Stretch group = Group(i);
      const auto load = [&](Stretch one, Totals& totals) {
        for (int p = 0; p < loops_.parts; ++p) {
          std::memcpy(totals.parts[p], Partial(partials, one.first, p, group),
                      group.count * loops_.part_bytes);
        }
      };
      Totals totals;
      MergeAsTree(loops_, {0, parts}, 1, group.count, totals, load, stream_);
      Finish(group, totals);
    }
    return stream_.CancellationStatus();
  }

  void Finish(Stretch group, const Totals& totals) const {
    if (args_.stops_short) return SaveStates(loops_, totals, group.first, group.count, args_.out);
    Complex<double> results[kEvaluatedBlock];
    loops_.finish(results, group.count, totals, args_);
    round_(static_cast<std::byte*>(args_.out) + (group.first * ItemSize(args_.out_dtype)), results,
           group.count);
  }

  void Total(Evaluator& evaluator, Stretch group, Stretch terms, Totals& totals) const {
    if (has_small_slabs()) return TotalSmallSlabs(evaluator, group, totals);
    if (args_.inner > 1) return TotalColumns(evaluator, group, terms, totals);
    if (args_.length > block_ && args_.terms.result_dtype() == DType::kBool)
      return SearchLongRow(evaluator, group.first, terms, totals);
    if (args_.length > block_) return TotalLongRow(evaluator, group.first, terms, totals);
    const std::int64_t step = block_ / args_.length;
    for (std::int64_t lane = 0; lane < group.count; lane += step) {
      const std::int64_t rows = std::min(step, group.count - lane);
      TotalRows(evaluator, (group.first + lane) * args_.length, {lane, rows}, {0, args_.length},
                totals);
    }
  }

  // Gives each of `lanes` the total of these terms of a row. The first row starts at step `start`
  // of the walk. If there are several, they must be whole.
  void TotalRows(Evaluator& evaluator, std::int64_t start, Stretch lanes, Stretch terms,
                 Totals& totals) const {
    const std::int64_t first = start + terms.first;
    loops_.total_rows(totals, lanes.first, lanes.count, terms.count,
                      evaluator.Values(first, lanes.count * terms.count), terms.first,
                      evaluator.StreamAt(first));
  }

  // The terms of several slabs are computed as they lie, and then dealt out to their lanes.
  void TotalSmallSlabs(Evaluator& evaluator, Stretch group, Totals& totals) const {
    const std::int64_t inner = args_.inner;
    const std::byte* values =
        evaluator.Values(group.first * args_.length, group.count * args_.length);
    evaluator.Expect((group.first + group.count) * args_.length, group.count * args_.length);
    Complex<double> line[kEvaluatedBlock];
    loops_.clear(totals, group.count);
    for (std::int64_t k = 0; k < args_.length; ++k) {
      CopyRectangle(width_, group.count / inner, inner, line, {inner, 1},
                    values + (k * inner * width_), {args_.length * inner, 1});
      loops_.take(totals, group.count, line, k, k, line);
    }
  }

  // Each block of the row is totalled into a lane, and the lanes are then folded into one.
  void TotalLongRow(Evaluator& evaluator, std::int64_t row, Stretch terms, Totals& totals) const {
    const auto leaf = [&](Stretch some, Totals& to) {
      std::int64_t lanes = 0;
      for (std::int64_t done = 0; done < some.count && !stream_.cancelled(); done += row_block_) {
        const std::int64_t index = some.first + done;
        const std::int64_t length = std::min(row_block_, some.count - done);
        TotalRows(evaluator, row * args_.length, {lanes++, 1}, {index, length}, to);
      }
      FoldRows(to, lanes, 1, /*shifts=*/false);
    };
    MergeAsTree(loops_, terms, Threshold(256, 4) * row_block_, 1, totals, leaf, stream_);
  }

  // The only totals of bools are `any` and `all`, which stop at the first term that decides them.
  void SearchLongRow(Evaluator& evaluator, std::int64_t row, Stretch terms, Totals& totals) const {
    const bool decisive = args_.reduction == Reduction::kMaximum;
    bool is_decided = decided_row_.load(std::memory_order_relaxed) == row;
    // The first look is a short one, since it is often enough.
    std::int64_t step = block_ / 4;
    for (std::int64_t done = 0; done < terms.count && !is_decided && !stream_.cancelled();
         done += std::exchange(step, row_block_)) {
      const std::int64_t first = (row * args_.length) + terms.first + done;
      const std::int64_t length = std::min(step, terms.count - done);
      loops_.total_rows(totals, 0, 1, length, evaluator.Values(first, length), 0,
                        done == 0 ? nullptr : evaluator.StreamAt(first));
      is_decided = (totals.parts[0][0] != std::byte{0}) == decisive;
      if (is_decided && terms.count < args_.length)
        decided_row_.store(row, std::memory_order_relaxed);
    }
    totals.parts[0][0] = std::byte{is_decided == decisive};
  }

  // Rows are added lane by lane. Several short ones make one line, and are folded at the end.
  void TotalColumns(Evaluator& evaluator, Stretch group, Stretch terms, Totals& totals) const {
    const std::int64_t inner = args_.inner;
    const bool has_whole_rows = group.count == inner;
    const std::int64_t rows_read = has_whole_rows ? block_ / inner : 1;
    const std::int64_t rows_in_line = std::clamp<std::int64_t>(terms.count / 8, 1, rows_read);
    const std::int64_t step = rows_read / rows_in_line * rows_in_line;
    const std::int64_t start = (group.first / inner * args_.length * inner) + (group.first % inner);
    // Stored terms are read where they lie, and so the next lines lie a known way ahead.
    const std::int64_t ahead = args_.terms.instruction_count == 0 ? 2 * step * inner * width_ : 0;
    const auto leaf = [&](Stretch some, Totals& to) {
      loops_.clear(to, rows_in_line * group.count);
      std::int64_t turn = 0;
      for (std::int64_t done = 0; done < some.count; done += step) {
        const std::int64_t first = some.first + done;
        const std::int64_t rows = std::min(step, some.count - done);
        if (ahead == 0 && !has_whole_rows)
          evaluator.Expect(start + ((first + 2) * inner), group.count);
        const std::byte* values = evaluator.Values(start + (first * inner), rows * group.count);
        for (std::int64_t row = 0; row < rows; row += rows_in_line) {
          const std::byte* line = values + (row * group.count * width_);
          loops_.take(to, std::min(rows_in_line, rows - row) * group.count, line, first + row,
                      turn++, line + ahead);
        }
      }
    };
    MergeAsTree(loops_, terms, Threshold(64, 4) * rows_in_line, rows_in_line * group.count, totals,
                leaf, stream_);
    FoldRows(totals, rows_in_line, group.count, /*shifts=*/true);
  }

  // Merges rows of lanes into the first. With `shifts`, an index has yet to gain its row's number.
  void FoldRows(Totals& totals, std::int64_t rows, std::int64_t row_lanes, bool shifts) const {
    for (; rows > 1; rows -= rows / 2) {
      const std::int64_t kept = rows - (rows / 2);
      loops_.merge(totals, rows / 2 * row_lanes, totals, kept * row_lanes, shifts ? kept : 0);
    }
  }

  CpuStream& stream_;
  const ReduceArgs& args_;
  const std::int64_t block_ = Threshold(kEvaluatedBlock, 64);
  // Integers give the same total in any order, so narrow ones can take longer blocks along a row.
  const std::int64_t row_block_ =
      IsIntegerOrBool(args_.terms.result_dtype())
          ? block_ * std::max<std::int64_t>(8 / WidestElement(args_.terms), 1)
          : block_;
  const EvaluationPlan plan_;
  const ReduceLoops loops_;
  const Converter round_;
  const std::int64_t width_;
  std::int64_t group_;
  std::int64_t groups_per_outer_ = 1;
  std::int64_t groups_;
  // A row that one of its parts has decided, so that the others need not be read.
  mutable std::atomic<std::int64_t> decided_row_ = -1;
};

}  // namespace

absl::Status CpuStream::Reduce(const ReduceArgs& args) { return Reducer(*this, args).Run(); }

}  // namespace tensoryard::cpu
