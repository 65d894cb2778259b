// Reductions: blocks of terms are combined lane by lane, as a balanced tree. The order depends on
// the shape alone, and not on the number of threads.

#include <algorithm>
#include <cstring>

#include "engine/backend/device.h"
#include "engine/core/shape.h"
#include "engine/core/status.h"
#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/fold.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/row_copy.h"
#include "engine/cpu/scalar_loops.h"

namespace tensoryard::cpu {
namespace {

constexpr std::int64_t kLanes = CpuStream::kBlock;
constexpr std::int64_t kTermsPerTask = 256 * kKiB;
constexpr std::int64_t kBlocksAhead = 2;
constexpr std::int64_t kLinesPerFold = 256;

class Reducer {
 public:
  explicit Reducer(const ReduceArgs& args)
      : args_(args),
        width_(ItemSize(args.dtype)),
        loop_(LoopFor(args.function, args.dtype)),
        fold_(args.input_dtype == args.dtype ? FoldFor(args.function, args.dtype) : nullptr),
        convert_(args.dtype, args.input_dtype) {}

  // Whether each lane is one output. If not, a block holds several terms of each of a few outputs.
  bool has_lane_for_each_output() const { return args_.inner > kLanes / 2 || args_.length < 32; }

  // Terms [first, end) of `count` outputs, from output number `output` on.
  void Outputs(std::int64_t output, std::int64_t count, std::int64_t first, std::int64_t end,
               std::byte* out) const {
    const Walk<1> walk =
        MakeWalk(Shape{args_.outer, args_.inner}, Strides{args_.length * args_.inner, 1});
    Tree(first, end, count, out, [&](std::int64_t term, std::byte* scratch) {
      CpuStream::Scratch gathered;
      const std::int64_t width = ItemSize(args_.input_dtype);
      const std::byte* block = nullptr;
      std::byte* next = gathered.bytes;
      walk.ForEachRun(output, count, [&](Walk<1>::Offsets at, std::int64_t run) {
        const std::byte* from = Element(at.of[0] + (term * args_.inner));
        if (run == count && walk.inner().stride[0] == 1) return void(block = from);
        CopyStrided(width, run, std::exchange(next, next + (run * width)), 1, from,
                    walk.inner().stride[0]);
      });
      if (block != nullptr) {
        Prefetch(block + (kBlocksAhead * args_.inner * width), count * width);
        return Converted(block, count, scratch);
      }
      convert_(scratch, gathered.bytes, count);
      return static_cast<const std::byte*>(scratch);
    });
  }

  // Terms [first, end) of all the outputs that share an outer index.
  void Slab(std::int64_t outer, std::int64_t first, std::int64_t end, std::byte* out) const {
    const std::int64_t inner = args_.inner;
    const std::int64_t rows_in_line = kFoldLineBytes / (inner * width_);
    const bool folds =
        fold_ != nullptr && kFoldLineBytes % (inner * width_) == 0 && end - first >= rows_in_line;
    std::int64_t rows = folds ? rows_in_line : std::min(kLanes / inner, end - first);
    const std::int64_t blocks = (end - first) / rows;
    const auto terms_of = [&](std::int64_t block) {
      return Element(((outer * args_.length) + first + (block * rows)) * inner);
    };
    const auto load = [&](std::int64_t block, std::byte* scratch) {
      Prefetch(terms_of(block + kBlocksAhead), rows * inner * ItemSize(args_.input_dtype));
      return Converted(terms_of(block), rows * inner, scratch);
    };
    const auto fold = [&](std::int64_t i, std::byte* scratch) -> const std::byte* {
      const std::int64_t block = i * kLinesPerFold;
      fold_(scratch, terms_of(block), std::min(kLinesPerFold, blocks - block));
      return scratch;
    };
    CpuStream::Scratch total;
    CpuStream::Scratch last;
    folds ? Tree(0, CeilDiv(blocks, kLinesPerFold), rows * inner, total.bytes, fold)
          : Tree(0, blocks, rows * inner, total.bytes, load);
    const std::int64_t left = (end - first) % rows * inner;
    if (left > 0) Combine(total.bytes, Converted(terms_of(blocks), left, last.bytes), left);
    for (; rows > 1; rows -= rows / 2)
      Combine(total.bytes, total.bytes + ((rows - (rows / 2)) * inner * width_), rows / 2 * inner);
    std::memcpy(out, total.bytes, inner * width_);
  }

 private:
  const std::byte* Element(std::int64_t index) const {
    return static_cast<const std::byte*>(args_.input) + (index * ItemSize(args_.input_dtype));
  }

  const std::byte* Converted(const std::byte* from, std::int64_t count, std::byte* scratch) const {
    if (args_.input_dtype == args_.dtype) return from;
    convert_(scratch, from, count);
    return scratch;
  }

  void Combine(std::byte* total, const std::byte* more, std::int64_t count) const {
    loop_(total, total, more, total, count);
  }

  // `load(i, scratch)` gives block i, in place or in the scratch.
  void Tree(std::int64_t first, std::int64_t end, std::int64_t count, std::byte* total,
            absl::FunctionRef<const std::byte*(std::int64_t, std::byte*)> load) const {
    constexpr std::int64_t kLeaf = 8;
    CpuStream::Scratch scratch;
    if (end - first > kLeaf) {
      const std::int64_t middle = first + RoundUp((end - first) / 2, kLeaf);
      Tree(first, middle, count, total, load);
      Tree(middle, end, count, scratch.bytes, load);
      return Combine(total, scratch.bytes, count);
    }
    const std::byte* so_far = load(first, total);
    for (std::int64_t i = first + 1; i < end; ++i) {
      loop_(total, so_far, load(i, scratch.bytes), so_far, count);
      so_far = total;
    }
    if (so_far != total) std::memcpy(total, so_far, count * width_);
  }

  const ReduceArgs& args_;
  const std::int64_t width_;
  const ScalarLoop loop_;
  const Fold fold_;
  const Converter convert_;
};

}  // namespace

absl::Status CpuStream::Reduce(const ReduceArgs& args) {
  const Reducer reducer(args);
  const bool by_lanes = reducer.has_lane_for_each_output();
  const std::int64_t width = ItemSize(args.dtype);
  const std::int64_t outputs = args.outer * args.inner;
  const std::int64_t group = by_lanes ? kLanes : args.inner;
  const std::int64_t groups = CeilDiv(outputs, group);
  // Long sums are cut into parts, whose results are then reduced. Wide rows are so read in order.
  const std::int64_t part =
      std::max(CeilDiv(kTermsPerTask, std::min(group, outputs)), CeilDiv(args.length, 1024));
  const std::int64_t parts = CeilDiv(args.length, part);
  Block partial;
  if (parts > 1) {
    TY_ASSIGN_OR_RETURN(partial, device().Allocate(parts * outputs * width, *this));
  }
  std::byte* results = parts > 1 ? partial.get() : static_cast<std::byte*>(args.out);
  const std::int64_t per_task = CeilDiv(kTermsPerTask, std::min(part, args.length) * group);
  TY_RETURN_IF_ERROR(ForEach(CeilDiv(parts * groups, per_task), [&](std::int64_t task) {
    for (std::int64_t i = task * per_task; i < std::min((task + 1) * per_task, parts * groups);
         ++i) {
      const std::int64_t output = i % groups * group;
      const std::int64_t first = i / groups * part;
      const std::int64_t end = std::min(first + part, args.length);
      std::byte* out = results + (((i / groups * outputs) + output) * width);
      by_lanes ? reducer.Outputs(output, std::min(group, outputs - output), first, end, out)
               : reducer.Slab(i % groups, first, end, out);
    }
  }));
  if (parts == 1) return absl::OkStatus();
  return Reduce({args.function, args.dtype, args.dtype, 1, parts, outputs, args.out, results});
}

}  // namespace tensoryard::cpu
