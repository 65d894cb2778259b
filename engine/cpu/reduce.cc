// Reductions. Terms are combined as a balanced tree with short runs for leaves. The tree depends on
// (outer, length, inner) alone: not on the threads, nor on whether the terms are stored or
// computed.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "engine/backend/device.h"
#include "engine/core/assertion.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/narrow_sums.h"
#include "engine/cpu/partial_totals.h"
#include "engine/cpu/reduce_loops.h"

namespace tensoryard::cpu {
namespace {

// Consecutive outputs, or consecutive terms of each.
struct Stretch {
  std::int64_t first;
  std::int64_t count;
};

// The same stretch of terms in each of some rows, cut into blocks that are numbered row by row.
struct RowBlocks {
  struct One {
    std::int64_t first;  // A step of the walk.
    std::int64_t length;
    std::int64_t index;  // Of its first term, in its row.
    std::int64_t lane;   // The first blocks of all the rows come first.
  };

  std::int64_t in_each_row() const { return CeilDiv(terms.count, block_length); }

  One operator[](std::int64_t number) const {
    const std::int64_t row = rows.count == 1 ? 0 : number / in_each_row();
    const std::int64_t block = rows.count == 1 ? number : number % in_each_row();
    const std::int64_t index = terms.first + (block * block_length);
    return {.first = ((rows.first + row) * row_length) + index,
            .length = std::min(block_length, terms.count - (block * block_length)),
            .index = index,
            .lane = (block * rows.count) + row};
  }

  Stretch rows;
  Stretch terms;
  std::int64_t row_length;
  std::int64_t block_length;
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

// A small reduction is not worth waking a helper. Any other has enough parts to keep the cores
// equally busy.
std::int64_t TermsInPart(std::int64_t terms) {
  if (terms <= 64 * kKiB) return 64 * kKiB;
  return std::min<std::int64_t>(std::bit_floor<std::uint64_t>(terms / 4), 256 * kKiB);
}

// `loops` must take the dtype of `args.terms`, which here may be narrower than the TermDType.
class Reducer {
 public:
  Reducer(CpuStream& stream, const ReduceArgs& args, const ReduceLoops& loops)
      : stream_(stream),
        args_(args),
        plan_(args.terms, std::max(row_block_, kEvaluatedBlock)),
        loops_(loops),
        round_(args.out_dtype, loops_.result_dtype),
        width_(ItemSize(args.terms.result_dtype())) {
    TY_ASSERT(args.outer * args.length * args.inner == args.terms.walk.count());
    if (has_small_slabs()) {
      group_ = SmallSlabsInGroup() * args.inner;
    } else if (args.inner == 1) {
      group_ = RowsInGroup();
    } else {
      group_ = CeilDiv(args.inner, CeilDiv(args.inner, block_));
      if (group_ < args.inner) group_ = RoundUp(group_, 32);
      groups_per_outer_ = CeilDiv(args.inner, group_);
    }
    groups_ = groups_per_outer_ > 1 ? args.outer * groups_per_outer_ : CeilDiv(outputs(), group_);
  }

  absl::Status Run() const {
    // Few, long reductions are cut into parts. Their totals take under 1% of what the terms would,
    // or else about 64 KiB.
    const std::int64_t state_bytes = loops_.parts * loops_.part_bytes;
    const std::int64_t frugal_part =
        state_bytes * std::min<std::int64_t>(128, CeilDiv(args_.terms.walk.count(), 64 * kKiB));
    const std::int64_t part =
        groups_ >= 64 || (args_.inner == 1 && (args_.length <= block_ || group_ > 1))
            ? args_.length
            : std::max({CeilDiv(terms_in_part_, std::min(group_, outputs())),
                        Threshold(frugal_part, 32), CeilDiv(args_.length, 1024)});
    const std::int64_t parts = CeilDiv(args_.length, part);
    Block partials;
    if (parts > 1) {
      TY_ASSIGN_OR_RETURN(partials,
                          stream_.device().Allocate(parts * outputs() * state_bytes, stream_));
    }
    const std::int64_t per_task = CeilDiv(terms_per_task_, std::min(part, args_.length) * group_);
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
  static constexpr std::int64_t kWidestTerm = sizeof(Complex<double>);

  std::int64_t outputs() const { return args_.outer * args_.inner; }
  bool is_any_or_all() const {
    return args_.terms.result_dtype() == DType::kBool && args_.reduction != Reduction::kSum;
  }
  bool has_small_slabs() const {
    return args_.length < kShort && args_.inner <= (args_.length <= kWays ? 128 : kShort - 1);
  }

  // The number of small slabs that are totalled together. It is at least a block of terms, and more
  // where that would give too few lanes for the loops to be worth calling.
  std::int64_t SmallSlabsInGroup() const {
    const std::int64_t slab = args_.length * args_.inner;
    const std::int64_t with_room = block_ * kWidestTerm / (slab * width_);
    return std::max<std::int64_t>(
        {block_ / slab, std::min(with_room, block_ / 4 / args_.inner), 1});
  }

  // As many rows as make a task, if there are lanes for all of their blocks. Such rows are never
  // cut into parts, so the number does not change the tree.
  std::int64_t RowsInGroup() const {
    const std::int64_t rows =
        std::min(terms_per_task_ / args_.length, block_ / CeilDiv(args_.length, row_block_));
    return std::max<std::int64_t>(rows < kWays ? rows : rows / kWays * kWays, 1);
  }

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
    std::byte* out = static_cast<std::byte*>(args_.out) + (group.first * ItemSize(args_.out_dtype));
    loops_.WriteResults(out, group.count, totals, args_, round_);
  }

  void Total(Evaluator& evaluator, Stretch group, Stretch terms, Totals& totals) const {
    if (has_small_slabs()) return TotalSmallSlabs(evaluator, group, totals);
    if (args_.inner > 1) return TotalColumns(evaluator, group, terms, totals);
    if (args_.length <= block_) return TotalShortRows(evaluator, group, totals);
    if (!is_any_or_all()) return TotalLongRows(evaluator, group, terms, totals);
    for (std::int64_t lane = 0; lane < group.count; ++lane)
      SearchLongRow(evaluator, group.first + lane, terms, totals, lane);
  }

  void TotalShortRows(Evaluator& evaluator, Stretch group, Totals& totals) const {
    const std::int64_t length = args_.length;
    std::int64_t lane = 0;
    const std::byte* stored = plan_.Stored(group.first * length, group.count * length);
    if (stored != nullptr && reads_at_several_places_) {
      const std::int64_t rows = group.count / kWays;
      std::array<RowRun, kWays> runs;
      for (RowRun& run : runs) {
        run = {stored + (lane * length * width_), lane, 0};
        lane += rows;
      }
      loops_.total_rows_together(totals, runs, rows, length);
    }
    // Stored rows with gaps between them are read where they lie, if they are long.
    const bool goes_by_rows = args_.terms.instruction_count == 0 && plan_.has_separate_rows() &&
                              length >= LongRowLength();
    for (const std::int64_t step = goes_by_rows ? 1 : block_ / length; lane < group.count;
         lane += step) {
      const std::int64_t rows = std::min(step, group.count - lane);
      const std::int64_t first = (group.first + lane) * length;
      loops_.total_rows(totals, {evaluator.Values(first, rows * length), lane, 0}, rows, length,
                        evaluator.StreamAt(first));
    }
  }

  // The terms of several slabs are computed as they lie, and then dealt out to lines. Line k has
  // term k of every lane.
  void TotalSmallSlabs(Evaluator& evaluator, Stretch group, Totals& totals) const {
    const std::int64_t length = args_.length;
    const std::int64_t line_bytes = group.count * width_;
    alignas(64) std::byte lines[kEvaluatedBlock * kWidestTerm];
    const std::int64_t step =
        std::max<std::int64_t>(block_ / (length * args_.inner), 1) * args_.inner;
    for (std::int64_t lane = 0; lane < group.count; lane += step) {
      const std::int64_t lanes = std::min(step, group.count - lane);
      const std::int64_t first = (group.first + lane) * length;
      const std::byte* values = evaluator.Values(first, lanes * length);
      evaluator.Expect(first + (lanes * length), lanes * length);
      DealOut(values, lanes, lines + (lane * width_), group.count);
    }
    loops_.clear(totals, group.count);
    std::int64_t k = 0;
    for (; k + kWays <= length; k += kWays) {
      std::array<const void*, kWays> some;
      for (int way = 0; way < kWays; ++way) some[way] = lines + ((k + way) * line_bytes);
      loops_.take_together(totals, group.count, some, k, 1, 0);
    }
    for (; k < length; ++k) loops_.take(totals, group.count, lines + (k * line_bytes), k, k, lines);
  }

  // Copies the slabs of these lanes into lines, which lie `pitch` terms apart.
  void DealOut(const std::byte* slabs, std::int64_t lanes, std::byte* lines,
               std::int64_t pitch) const {
    const std::int64_t length = args_.length;
    const std::int64_t inner = args_.inner;
    if (inner == 1)
      return CopyTransposed(width_, length, lanes, lines, pitch, slabs, length,
                            /*expects_next=*/false);
    for (std::int64_t k = 0; k < length; ++k) {
      CopyRectangle(width_, lanes / inner, inner, lines + (k * pitch * width_), {inner, 1},
                    slabs + (k * inner * width_), {length * inner, 1});
    }
  }

  // Each block of each row is totalled into a lane, and a row's lanes are then folded into one.
  void TotalLongRows(Evaluator& evaluator, Stretch group, Stretch terms, Totals& totals) const {
    const auto leaf = [&](Stretch some, Totals& to) {
      const RowBlocks blocks = {group, some, args_.length, row_block_};
      const std::int64_t count = group.count * blocks.in_each_row();
      const std::int64_t apart = ReadsTogether(group, some) ? count / kWays : 0;
      for (std::int64_t i = 0; i < apart && !stream_.cancelled(); ++i) {
        if (TotalBlocksTogether(blocks, i, apart, to)) continue;
        for (int way = 0; way < kWays; ++way) TotalBlock(evaluator, blocks[i + (way * apart)], to);
      }
      for (std::int64_t i = kWays * apart; i < count && !stream_.cancelled(); ++i)
        TotalBlock(evaluator, blocks[i], to);
      loops_.FoldRows(to, blocks.in_each_row(), group.count, /*shifts=*/false);
    };
    MergeAsTree(loops_, terms, Threshold(256, 4) * row_block_, group.count, totals, leaf, stream_);
  }

  // Whether these terms of each row lie densely in memory, and are best read at several places.
  bool ReadsTogether(Stretch rows, Stretch terms) const {
    if (!reads_at_several_places_) return false;
    for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      if (plan_.Stored((row * args_.length) + terms.first, terms.count) == nullptr) return false;
    }
    return true;
  }

  void TotalBlock(Evaluator& evaluator, const RowBlocks::One& block, Totals& totals) const {
    loops_.total_rows(totals,
                      {evaluator.Values(block.first, block.length), block.lane, block.index}, 1,
                      block.length, evaluator.StreamAt(block.first));
  }

  // Does nothing, and returns false, unless the blocks have one length.
  bool TotalBlocksTogether(const RowBlocks& blocks, std::int64_t first, std::int64_t apart,
                           Totals& totals) const {
    const std::int64_t length = blocks[first].length;
    std::array<RowRun, kWays> runs;
    for (int way = 0; way < kWays; ++way) {
      const RowBlocks::One block = blocks[first + (way * apart)];
      runs[way] = {plan_.Stored(block.first, block.length), block.lane, block.index};
      if (block.length != length) return false;
    }
    loops_.total_rows_together(totals, runs, 1, length);
    return true;
  }

  // One true term decides `any`, and one false term decides `all`.
  bool decisive_truth() const { return args_.reduction == Reduction::kMaximum; }
  bool IsDecided(const Totals& totals, std::int64_t lane) const {
    return (totals.parts[0][lane] != std::byte{0}) == decisive_truth();
  }

  // `any` and `all` stop at the first term that decides them.
  void SearchLongRow(Evaluator& evaluator, std::int64_t row, Stretch terms, Totals& totals,
                     std::int64_t lane) const {
    bool is_decided = decided_row_.load(std::memory_order_relaxed) == row;
    // The first look is a short one, since it is often enough.
    std::int64_t step = block_ / 4;
    for (std::int64_t done = 0; done < terms.count && !is_decided && !stream_.cancelled();
         done += std::exchange(step, row_block_)) {
      const std::int64_t first = (row * args_.length) + terms.first + done;
      const std::int64_t length = std::min(step, terms.count - done);
      loops_.total_rows(totals, {evaluator.Values(first, length), lane, 0}, 1, length,
                        done == 0 ? nullptr : evaluator.StreamAt(first));
      is_decided = IsDecided(totals, lane);
      if (is_decided && terms.count < args_.length)
        decided_row_.store(row, std::memory_order_relaxed);
    }
    totals.parts[0][lane] = std::byte{is_decided == decisive_truth()};
  }

  // Rows are added lane by lane. Several short ones make one line, and are folded at the end.
  void TotalColumns(Evaluator& evaluator, Stretch group, Stretch terms, Totals& totals) const {
    const std::int64_t inner = args_.inner;
    const bool has_whole_rows = group.count == inner;
    const std::int64_t rows_read = has_whole_rows ? block_ / inner : 1;
    const std::int64_t rows_in_line = std::clamp<std::int64_t>(terms.count / 8, 1, rows_read);
    const std::int64_t step = rows_read / rows_in_line * rows_in_line;
    const std::int64_t start = (group.first / inner * args_.length * inner) + (group.first % inner);
    // The steps from a line to one that is read soon after. Of a few long rows, that is the same
    // row's next group of columns.
    const bool has_few_rows = !has_whole_rows && args_.length < kShort;
    const std::int64_t steps_ahead = has_few_rows ? group.count : kWays * step * inner;
    // Stored terms are read where they lie, and so the loops can prefetch them.
    const std::int64_t ahead = args_.terms.instruction_count == 0 ? steps_ahead * width_ : 0;
    const std::int64_t lanes = rows_in_line * group.count;
    // `any` and `all` stop once every lane is decided.
    std::int64_t first_undecided = 0;
    const auto leaf = [&](Stretch some, Totals& to) {
      loops_.clear(to, lanes);
      if (first_undecided == lanes) return;
      // Lines wait until there are enough to take together. Each may come from a read of its own.
      alignas(64) std::byte reads[kWays * kEvaluatedBlock * kWidestTerm];
      std::array<const void*, kWays> waiting = {};
      std::int64_t turn = 0;
      for (std::int64_t done = 0, read = 0; done < some.count; done += step, ++read) {
        const std::int64_t first = some.first + done;
        const std::int64_t rows = std::min(step, some.count - done);
        if (ahead == 0 && !has_whole_rows && !has_few_rows)
          evaluator.Expect(start + ((first + 2) * inner), group.count);
        const std::byte* values = evaluator.Values(start + (first * inner), rows * group.count,
                                                   reads + (read % kWays * block_ * width_));
        for (std::int64_t row = 0; row < rows; row += rows_in_line) {
          waiting[turn++ % kWays] = values + (row * group.count * width_);
          if (turn % kWays != 0 || turn * rows_in_line > some.count) continue;
          loops_.take_together(to, lanes, waiting, some.first + ((turn - kWays) * rows_in_line),
                               rows_in_line, ahead);
          while (is_any_or_all() && first_undecided < lanes && IsDecided(to, first_undecided))
            ++first_undecided;
          if (first_undecided == lanes) return;
        }
      }
      for (std::int64_t i = some.count / rows_in_line / kWays * kWays; i < turn; ++i) {
        const auto* line = static_cast<const std::byte*>(waiting[i % kWays]);
        loops_.take(to, std::min(rows_in_line, some.count - (i * rows_in_line)) * group.count, line,
                    some.first + (i * rows_in_line), i, line + ahead);
      }
    };
    MergeAsTree(loops_, terms, Threshold(64, 4) * rows_in_line, lanes, totals, leaf, stream_);
    loops_.FoldRows(totals, rows_in_line, group.count, /*shifts=*/true);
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
  // Tests that lower the thresholds read at several places on any processor.
  const bool reads_at_several_places_ =
      loops_.total_rows_together != nullptr &&
      (!kReadingHabits.prefers_one_place || thresholds_are_low.load(std::memory_order_relaxed));
  const Converter round_;
  const std::int64_t width_;
  const std::int64_t terms_in_part_ = Threshold(TermsInPart(args_.terms.walk.count()), 64);
  const std::int64_t terms_per_task_ =
      std::max(terms_in_part_ / (1 + (plan_.nanoseconds() / 4)), block_);
  std::int64_t group_;
  std::int64_t groups_per_outer_ = 1;
  std::int64_t groups_;
  // A row that one of its parts has decided, so that the others need not be read.
  mutable std::atomic<std::int64_t> decided_row_ = -1;
};

}  // namespace

absl::Status CpuStream::Reduce(const ReduceArgs& args) {
  const DType dtype = args.terms.result_dtype();
  const std::optional<ExpressionArgs> narrow = UnwidenedTerms(args);
  if (!narrow) return Reducer(*this, args, ReduceLoopsFor(args.reduction, dtype)).Run();
  ReduceArgs direct = args;
  direct.terms = *narrow;
  return Reducer(*this, direct, NarrowSumLoops(dtype, narrow->result_dtype())).Run();
}

}  // namespace tensoryard::cpu
