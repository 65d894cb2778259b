// Reductions over segments. Short segments are totalled in batches, and each long one is a
// reduction of its own. The order of a segment's terms depends only on its shape.

#include <algorithm>
#include <cstring>
#include <vector>

#include "engine/backend/reducers.h"
#include "engine/core/status.h"
#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/reduce_loops.h"
#include "engine/cpu/row_structure.h"

namespace tensoryard::cpu {
namespace {

class SegmentReducer {
 public:
  SegmentReducer(CpuStream& stream, const SegmentArgs& args) : stream_(stream), args_(args) {
    whole_.reduction = args.reduction;
    whole_.outer = 1;
    whole_.length = 1;
    whole_.inner = args.inner;
    whole_.out_dtype = args.out_dtype;
    whole_.terms.input_count = 1;
    whole_.terms.inputs[0].dtype = args.terms.dtype;
    whole_.terms.instruction_count = converts_ ? 1 : 0;
    whole_.terms.instructions[0] = {ScalarFunction::kConvert, args.terms.dtype, term_dtype_, {}};
  }

  absl::Status Run() const {
    std::vector<Batch> batches;
    std::vector<std::int64_t> huge;
    for (std::int64_t first = 0; first < args_.segments && !stream_.cancelled();) {
      if (RowsOf({first, first + 1}) * args_.inner >= Threshold(kMiB, 256)) {
        huge.push_back(first++);
      } else {
        first = batches.emplace_back(BatchFrom(first)).end;
      }
    }
    if (!batches.empty()) TY_RETURN_IF_ERROR(ShareOut(batches));
    // These go one after another, so that each can have all the cores.
    for (const std::int64_t segment : huge) {
      for (std::int64_t slab = 0; slab < args_.outer; ++slab)
        TY_RETURN_IF_ERROR(TotalLong(slab, segment));
    }
    return stream_.CancellationStatus();
  }

 private:
  // The segments from `first` to before `end`: one long one, or any number of short ones.
  struct Batch {
    std::int64_t first;
    std::int64_t end;
  };

  std::int64_t RowsOf(Batch batch) const {
    return args_.pointers[batch.end] - args_.pointers[batch.first];
  }

  Batch BatchFrom(std::int64_t first) const {
    const std::int64_t most_rows = batch_terms_ / args_.inner;
    const std::int64_t last = std::min(first + CeilDiv(lanes_, args_.inner), args_.segments);
    const auto is_short = [&](std::int64_t i) { return RowsOf({i, i + 1}) <= longest_short_; };
    std::int64_t end = first + 1;
    if (!is_short(first)) return {first, end};
    while (end < last && is_short(end) && RowsOf({first, end + 1}) <= most_rows) ++end;
    return {first, end};
  }

  absl::Status ShareOut(const std::vector<Batch>& batches) const {
    const std::int64_t in_slab = std::ssize(batches);
    const double nanoseconds = static_cast<double>(args_.inner) *
                               static_cast<double>(args_.length + (10 * args_.segments)) / 2;
    return stream_.TryEachRun(
        {args_.outer * in_slab, nanoseconds / static_cast<double>(in_slab),
         converts_ ? batch_terms_ * term_bytes_ : 0},
        [&](std::int64_t first, std::int64_t count, std::byte* scratch) -> absl::Status {
          for (std::int64_t i = first; i < first + count && !stream_.cancelled(); ++i) {
            const Batch batch = batches[i % in_slab];
            if (RowsOf({batch.first, batch.first + 1}) > longest_short_) {
              TY_RETURN_IF_ERROR(TotalLong(i / in_slab, batch.first));
            } else {
              TotalShort(i / in_slab, batch, scratch);
            }
          }
          return absl::OkStatus();
        });
  }

  const std::byte* StoredTerms(std::int64_t slab, std::int64_t segment) const {
    const std::int64_t row = (slab * args_.length) + args_.pointers[segment];
    return static_cast<const std::byte*>(args_.terms.data) +
           (row * args_.inner * ItemSize(args_.terms.dtype));
  }

  std::byte* Out(std::int64_t slab, std::int64_t segment, std::int64_t column = 0) const {
    const std::int64_t index = (((slab * args_.segments) + segment) * args_.inner) + column;
    return static_cast<std::byte*>(args_.out) + (index * out_bytes_);
  }

  absl::Status TotalLong(std::int64_t slab, std::int64_t segment) const {
    ReduceArgs one = whole_;
    one.length = RowsOf({segment, segment + 1});
    one.terms.inputs[0].data = StoredTerms(slab, segment);
    one.terms.walk.Append({one.length * one.inner, {1}});
    one.out = Out(slab, segment);
    return stream_.Reduce(one);
  }

  void TotalShort(std::int64_t slab, Batch batch, std::byte* scratch) const {
    const std::int64_t inner = args_.inner;
    const std::byte* terms = StoredTerms(slab, batch.first);
    if (converts_) {
      convert_(scratch, terms, RowsOf(batch) * inner);
      terms = scratch;
    }
    Totals totals;
    for (std::int64_t segment = batch.first; segment < batch.end; ++segment) {
      const std::int64_t rows = RowsOf({segment, segment + 1});
      if (inner == 1) {
        loops_.total_rows(totals, {terms, segment - batch.first, 0}, 1, rows, nullptr);
        if (rows == 0) ZeroIfSums(totals, segment - batch.first, 1);
      } else {
        TotalColumns(terms, rows, totals, slab, segment);
      }
      terms += rows * inner * term_bytes_;
    }
    if (inner == 1)
      loops_.WriteResults(Out(slab, batch.first), batch.end - batch.first, totals, whole_, round_);
  }

  // Rows are added lane by lane. Several short ones make one line, and are folded at the end.
  void TotalColumns(const std::byte* terms, std::int64_t rows, Totals& totals, std::int64_t slab,
                    std::int64_t segment) const {
    const std::int64_t row_bytes = args_.inner * term_bytes_;
    const std::int64_t in_line = rows < 8 ? 1 : std::min(rows / 2, most_rows_in_line_);
    for (std::int64_t column = 0; column < args_.inner && !stream_.cancelled(); column += lanes_) {
      const std::int64_t lanes = std::min(lanes_, args_.inner - column);
      loops_.clear(totals, in_line * lanes);
      if (rows == 0) ZeroIfSums(totals, 0, lanes);
      for (std::int64_t row = 0, turn = 0; row < rows; row += in_line, ++turn) {
        const std::byte* line = terms + (row * row_bytes) + (column * term_bytes_);
        loops_.take(totals, std::min(in_line, rows - row) * lanes, line, row, turn,
                    line + (in_line * row_bytes));
      }
      loops_.FoldRows(totals, in_line, lanes, /*shifts=*/false);
      loops_.WriteResults(Out(slab, segment, column), lanes, totals, whole_, round_);
    }
  }

  // The reducer's identity is negative zero, and the sum of nothing is positive zero.
  void ZeroIfSums(Totals& totals, std::int64_t first, std::int64_t lanes) const {
    for (int p = 0; p < loops_.parts && args_.reduction == Reduction::kSum; ++p)
      std::memset(totals.parts[p] + (first * loops_.part_bytes), 0, lanes * loops_.part_bytes);
  }

  CpuStream& stream_;
  const SegmentArgs& args_;
  const DType term_dtype_ = TermDType(args_.reduction, args_.terms.dtype);
  const std::int64_t term_bytes_ = ItemSize(term_dtype_);
  const std::int64_t out_bytes_ = ItemSize(args_.out_dtype);
  const bool converts_ = term_dtype_ != args_.terms.dtype;
  const Converter convert_{term_dtype_, args_.terms.dtype};
  const ReduceLoops loops_ = ReduceLoopsFor(args_.reduction, term_dtype_);
  const Converter round_{args_.out_dtype, loops_.result_dtype};
  const std::int64_t lanes_ = Threshold(kEvaluatedBlock, 8);
  const std::int64_t most_rows_in_line_ =
      std::max<std::int64_t>(std::min<std::int64_t>(lanes_, 64) / args_.inner, 1);
  const std::int64_t batch_terms_ = Threshold(8 * kKiB, 48);
  // A lane adds a short segment's terms one after another, so more rows than this would cost
  // accuracy. A single column is dealt out to many lanes.
  const std::int64_t longest_short_ =
      args_.inner == 1 ? batch_terms_ : std::min<std::int64_t>(256, batch_terms_ / args_.inner);
  // The reduction of a whole segment, less its place and its length.
  ReduceArgs whole_;
};

}  // namespace

absl::Status CpuStream::ReduceSegments(const SegmentArgs& args) {
  TY_RETURN_IF_ERROR(RowStructure<std::int64_t>(args.AsRows()).CheckPointers(*this));
  return SegmentReducer(*this, args).Run();
}

}  // namespace tensoryard::cpu
