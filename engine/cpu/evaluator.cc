#include "engine/cpu/evaluator.h"

#include <algorithm>
#include <cstring>

#include "engine/core/assertion.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/shortcuts.h"

namespace tensoryard::cpu {

namespace {

// The bytes of memory that go by with each step of the walk, if they are few. Otherwise zero.
std::int64_t PrefetchPitch(const StridedArray& array) {
  const auto [row, column] = array.pitch();
  const std::int64_t length = array.walk.inner().extent;
  const bool has_short_rows = length < 64;
  if (column <= 0 || (has_short_rows && row <= (length - 1) * column)) return 0;
  const std::int64_t pitch =
      has_short_rows ? CeilDiv(row * array.width, length) : column * array.width;
  return pitch <= 16 ? pitch : 0;
}

// Whether most of the memory that follows a row is read next.
bool IsOneStream(const StridedArray& array) {
  const auto [row, column] = array.pitch();
  const std::int64_t span = array.walk.inner().extent * column;
  return span * array.width >= kMiB / 2 || (row >= span && row <= span + (span / 4));
}

// Whether the rows are dense and lie far apart. The processor prefetches within very long rows by
// itself, and very short ones are too many to locate.
bool HasDistantRows(const StridedArray& array) {
  const auto [row, column] = array.pitch();
  const std::int64_t row_bytes = array.walk.inner().extent * array.width;
  return column == 1 && row != 0 && row_bytes >= 2 * kCacheLineBytes && row_bytes <= 32 * kKiB &&
         !IsOneStream(array);
}

}  // namespace

std::int64_t WidestElement(const ExpressionArgs& args) {
  std::int64_t widest = 1;
  for (int i = 0; i < args.input_count; ++i)
    widest = std::max(widest, ItemSize(args.inputs[i].dtype));
  for (int i = 0; i < args.instruction_count; ++i)
    widest = std::max(widest, ItemSize(args.instructions[i].result_dtype));
  return widest;
}

EvaluationPlan::EvaluationPlan(const ExpressionArgs& args, std::int64_t block)
    : args_(args),
      instructions_(WithShortcuts(args, room_for_instructions_)),
      block_(std::min(block, args.walk.count())) {
  TY_ASSERT(block * WidestElement(args) <= 16 * kEvaluatedBlock);
  PlanBands(PlanRows(PlanSteps(PlanInputs())));
}

std::int64_t EvaluationPlan::PlanInputs() {
  std::int64_t scratch_used = 0;
  for (int i = 0; i < args_.input_count; ++i) {
    Input& input = inputs_[i];
    Walk<1>& walk = input.array.walk;
    input.array.data = static_cast<std::byte*>(const_cast<void*>(args_.inputs[i].data));
    input.array.width = ItemSize(args_.inputs[i].dtype);
    for (const auto& axis : std::span(args_.walk.axes, args_.walk.rank))
      walk.Append({axis.extent, {axis.stride[i]}});

    input.period = input.repeats_for = 0;
    for (std::int64_t axis = walk.rank - 1, inside = 1; axis >= 0 && inside <= block_; --axis) {
      const std::int64_t steps = inside * walk.axes[axis].extent;
      if (walk.axes[axis].stride[0] == 0 && steps >= 4 * block_) {
        input.period = inside;
        input.repeats_for = steps;
      }
      inside = steps;
    }
    // Few blocks straddle the gaps of an input that stays dense for many rows of the walk.
    const bool has_rare_gaps =
        walk.inner().extent > std::max(args_.walk.inner().extent, 8 * block_);
    has_separate_rows_ |=
        walk.rank > 1 && walk.inner().stride[0] == 1 && input.repeats_for == 0 && !has_rare_gaps;
    std::int64_t distinct_bytes = input.array.width;
    for (const auto& axis : std::span(walk.axes, walk.rank))
      distinct_bytes *= axis.stride[0] == 0 ? 1 : axis.extent;
    const std::int64_t pitch = walk.inner().stride[0] * input.array.width;
    input.prefetch_pitch = distinct_bytes >= kMiB ? PrefetchPitch(input.array) : 0;
    input.has_distant_rows = distinct_bytes >= Threshold(kMiB, kKiB) && HasDistantRows(input.array);
    has_distant_rows_ |= input.has_distant_rows;
    if (stream_ == nullptr && input.prefetch_pitch == ItemSize(args_.result_dtype()) &&
        IsOneStream(input.array))
      stream_ = &input;
    input.band_axis = input.repeats_for == 0 ? TransposedBand::AxisOf(input.array) : std::nullopt;
    // Elements that each have a cache line to themselves are slow to read.
    if (std::abs(pitch) >= kCacheLineBytes) nanoseconds_ += input.band_axis ? 2 : 16;
    input.scratch_offset = scratch_used;
    scratch_used += RoundUp((block_ + input.period) * input.array.width, 64);
  }
  return scratch_used;
}

// An instruction's block is used again once its last reader has run. A constant shares with none.
std::int64_t EvaluationPlan::PlanSteps(std::int64_t scratch_used) {
  std::array<int, kMaxInputs + kMaxInstructions> last_reader = {};
  std::int64_t widest = 1;
  for (int i = 0; i < std::ssize(instructions_); ++i) {
    for (const int operand : instructions_[i].operands) {
      TY_ASSERT(operand < args_.input_count || (operand >= kMaxInputs && operand < kMaxInputs + i));
      last_reader[operand] = i;
    }
    widest = std::max(widest, ItemSize(instructions_[i].result_dtype));
  }
  std::array<bool, kMaxInputs + kMaxInstructions> is_constant = {};
  for (int i = 0; i < args_.input_count; ++i)
    is_constant[i] = inputs_[i].period == 1 && inputs_[i].repeats_for == args_.walk.count();
  std::array<int, kMaxInstructions> busy_through;
  busy_through.fill(-1);
  const std::int64_t slot_bytes = RoundUp(block_ * widest, 64);
  std::int64_t scratch_end = scratch_used;
  for (int i = 0; i < std::ssize(instructions_); ++i) {
    const Instruction& instruction = instructions_[i];
    if (instruction.function == ScalarFunction::kConvert) {
      steps_[i].converter.emplace(instruction.result_dtype, instruction.dtype);
    } else {
      steps_[i].loop = steps_[i].loop_in_row = LoopForShortcut(instruction);
    }
    const bool keeps_block = steps_[i].is_constant = is_constant[kMaxInputs + i] =
        i + 1 < std::ssize(instructions_) &&
        std::ranges::all_of(instruction.operands,
                            [&](int operand) { return is_constant[operand]; });
    int* const slot =
        std::ranges::find_if(busy_through, [&](int last) { return last < (keeps_block ? 0 : i); });
    *slot = keeps_block ? kMaxInstructions : last_reader[kMaxInputs + i];
    steps_[i].scratch_offset = scratch_used + ((slot - busy_through.data()) * slot_bytes);
    scratch_end = std::max(scratch_end, steps_[i].scratch_offset + slot_bytes);
    nanoseconds_ += NanosecondsFor(instruction.function, instruction.dtype);
  }
  return scratch_end;
}

// A loop's call for each row costs less than copying the rows into blocks, unless they are short.
std::int64_t EvaluationPlan::PlanRows(std::int64_t scratch_used) {
  const std::int64_t row_bytes = args_.walk.inner().extent * WidestElement(args_);
  if (instructions_.empty() || row_bytes < Threshold(160, 16)) return scratch_used;
  PlanSingles();
  goes_by_rows_ = has_separate_rows_;
  for (int i = 0; i < args_.input_count && args_.walk.rank > 1; ++i)
    goes_by_rows_ |= is_single_[i] && inputs_[i].repeats_for == 0;
  if (!goes_by_rows_) return scratch_used;
  // The result is then built up in pieces, so it cannot share its block with the other steps.
  steps_[instructions_.size() - 1].scratch_offset = scratch_used;
  return scratch_used + RoundUp(block_ * ItemSize(args_.result_dtype()), 64);
}

// The bands share the scratch memory that is left, which is most of it for any usual expression.
void EvaluationPlan::PlanBands(std::int64_t scratch_used) {
  const std::span inputs = std::span(inputs_).first(args_.input_count);
  const std::int64_t bands =
      std::ranges::count_if(inputs, [](const Input& input) { return input.band_axis.has_value(); });
  if (bands == 0) return;
  band_bytes_ = std::min((kScratchBytes - scratch_used) / bands, Threshold(kScratchBytes, kKiB));
  band_bytes_ -= band_bytes_ % kCacheLineBytes;
  for (Input& input : inputs) {
    input.band_offset = scratch_used;
    if (input.band_axis) scratch_used += band_bytes_;
  }
}

// A value that is the same along each row is single, unless one of its readers needs a block of it.
void EvaluationPlan::PlanSingles() {
  std::array<bool, kMaxInputs + kMaxInstructions> is_uniform = {};
  for (int i = 0; i < args_.input_count; ++i) is_uniform[i] = args_.walk.inner().stride[i] == 0;
  for (int i = 0; i + 1 < std::ssize(instructions_); ++i) {
    is_uniform[kMaxInputs + i] =
        std::ranges::all_of(instructions_[i].operands, [&](int node) { return is_uniform[node]; });
  }
  is_single_ = is_uniform;
  for (std::size_t i = instructions_.size(); i-- > 0;) {
    // A constant's block is computed once, and so in full.
    if (steps_[i].is_constant) is_single_[kMaxInputs + i] = false;
    if (is_single_[kMaxInputs + i]) continue;
    const auto& [a, b, c] = instructions_[i].operands;
    is_single_[a] = is_single_[c] = false;
    if (TakesMultiple(instructions_[i])) continue;
    const ScalarLoop with_one =
        is_uniform[b] ? LoopWithOneFor(instructions_[i].function, instructions_[i].dtype) : nullptr;
    if (with_one == nullptr) {
      is_single_[b] = false;
    } else {
      steps_[i].loop_in_row = with_one;
    }
  }
}

const std::byte* Evaluator::Read(int input, std::int64_t first, std::int64_t count) {
  const auto& [array, period, repeats_for, scratch_offset, prefetch_pitch, has_distant_rows,
               band_axis, band_offset] = plan_.inputs_[input];
  if (const std::byte* in_place = array.InPlace(first, count)) return in_place;
  std::byte* const block = scratch_ + scratch_offset;
  if (band_axis) {
    std::optional<TransposedBand>& band = bands_[input];
    if (!band)
      band.emplace(array, *band_axis, std::span(scratch_ + band_offset, plan_.band_bytes_));
    return band->Read(first, count, block);
  }
  const std::int64_t stretch = repeats_for == 0 ? 0 : first / repeats_for;
  if (first + count > (stretch + 1) * repeats_for) {
    // Unlike the loops that compute, those that gather a strided input do not prefetch.
    if (prefetch_pitch != 0 && !has_distant_rows)
      Prefetch(array.At(first + count), count * prefetch_pitch);
    array.Read(first, count, block);
    laid_out_[input] = -1;
    return block;
  }
  if (std::exchange(laid_out_[input], stretch) != stretch)
    array.Read(stretch * repeats_for, plan_.block_ + period - 1, block);
  return period == 1 ? block : block + (first % period * array.width);
}

void Evaluator::Expect(std::int64_t first, std::int64_t count) const {
  for (const EvaluationPlan::Input& input :
       std::span(plan_.inputs_).first(plan_.args_.input_count)) {
    if (input.prefetch_pitch != 0) Prefetch(input.array.At(first), count * input.prefetch_pitch);
  }
}

// A caller that goes on from where it stopped is likely to do so again.
void Evaluator::ExpectDistantRows(std::int64_t first, std::int64_t count) {
  const std::int64_t next = first + count;
  if (std::exchange(end_of_last_call_, next) != first) return;
  count = std::min(count, plan_.args_.walk.count() - next);
  for (const EvaluationPlan::Input& input :
       std::span(plan_.inputs_).first(plan_.args_.input_count)) {
    if (!input.has_distant_rows) continue;
    const StridedArray& array = input.array;
    array.walk.ForEachRun(next, count, [&](Walk<1>::Offsets at, std::int64_t length) {
      Prefetch(array.data + (at.of[0] * array.width), (length * array.width) + kCacheLineBytes - 1);
    });
  }
}

const std::byte* Evaluator::StreamAt(std::int64_t first) const {
  return plan_.stream_ == nullptr ? nullptr : plan_.stream_->array.At(first);
}

void Evaluator::AdvanceInPlane(std::int64_t rows) {
  const Walk<kMaxInputs>& walk = plan_.args_.walk;
  row_start_ += rows * walk.inner().extent;
  row_in_plane_ += rows;
  for (int i = 0; i < plan_.args_.input_count; ++i)
    row_offsets_.of[i] += rows * walk.axes[walk.rank - 2].stride[i];
}

// Calls mostly stay in a row or go on to the next, which takes no division.
std::int64_t Evaluator::MoveToRowOf(std::int64_t step) {
  const Walk<kMaxInputs>& walk = plan_.args_.walk;
  const std::int64_t length = walk.inner().extent;
  const std::int64_t column = step - row_start_;
  if (column >= 0 && column < length) return column;
  const Walk<kMaxInputs>::Axis& plane = walk.axes[walk.rank - 2];
  if (column >= length && column < 2 * length && row_in_plane_ + 1 < plane.extent) {
    AdvanceInPlane(1);
  } else {
    row_start_ = step / length * length;
    row_in_plane_ = step / length % plane.extent;
    row_offsets_ = walk.Locate(row_start_);
  }
  return step - row_start_;
}

const std::byte* Evaluator::Values(std::int64_t first, std::int64_t count, std::byte* out) {
  const ExpressionArgs& args = plan_.args_;
  TY_ASSERT(count > 0 && count <= plan_.block_ && first >= 0 && first + count <= args.walk.count());
  if (plan_.has_distant_rows_ && !plan_.goes_by_rows_) ExpectDistantRows(first, count);
  if (const std::byte* stored = plan_.Stored(first, count)) return stored;
  if (plan_.instructions_.empty()) {
    if (out == nullptr) return Read(0, first, count);
    const EvaluationPlan::Input& input = plan_.inputs_[0];
    if (input.band_axis) {
      std::memcpy(out, Read(0, first, count), count * input.array.width);
    } else {
      input.array.Read(first, count, out);
    }
    return out;
  }
  if (out == nullptr) out = scratch_ + plan_.steps_[plan_.instructions_.size() - 1].scratch_offset;
  if (plan_.goes_by_rows_) {
    WriteRows(first, count, out, args.walk.inner().extent);
  } else {
    ComputeRun(first, count, out);
  }
  return out;
}

void Evaluator::WriteRows(std::int64_t first, std::int64_t count, std::byte* out,
                          std::int64_t pitch) {
  const Walk<kMaxInputs>& walk = plan_.args_.walk;
  TY_ASSERT(plan_.goes_by_rows_ && count <= plan_.block_ && first + count <= walk.count());
  if (plan_.has_distant_rows_) ExpectDistantRows(first, count);
  const std::int64_t length = walk.inner().extent;
  const std::int64_t plane_rows = walk.axes[walk.rank - 2].extent;
  const std::int64_t width = ItemSize(plan_.args_.result_dtype());
  for (const std::int64_t end = first + count; first < end;) {
    const std::int64_t column = MoveToRowOf(first);
    if (column == 0 && end - first >= 2 * length && row_in_plane_ + 1 < plane_rows) {
      const std::int64_t rows = std::min((end - first) / length, plane_rows - row_in_plane_);
      ComputeRows(rows, out, pitch * width);
      first += rows * length;
      out += rows * pitch * width;
    } else {
      const std::int64_t columns = std::min(length - column, end - first);
      ComputeRun(first, columns, out);
      first += columns;
      out += (pitch - column) * width;
    }
  }
}

void Evaluator::ComputeRun(std::int64_t first, std::int64_t count, std::byte* out) {
  const ExpressionArgs& args = plan_.args_;
  std::array<const std::byte*, kMaxInputs + kMaxInstructions> nodes;
  const auto& row = args.walk.inner();
  const std::int64_t column = MoveToRowOf(first);
  const bool is_in_row = column + count <= row.extent;
  for (int i = 0; i < args.input_count; ++i) {
    const StridedArray& array = plan_.inputs_[i].array;
    const std::int64_t offset = row_offsets_.of[i] + (column * row.stride[i]);
    const bool is_in_place = is_in_row && (row.stride[i] == 1 || plan_.is_single_[i]);
    nodes[i] = is_in_place ? array.data + (offset * array.width) : Read(i, first, count);
  }
  for (std::size_t i = 0; i < plan_.instructions_.size(); ++i) {
    const EvaluationPlan::Step& step = plan_.steps_[i];
    const auto& [a, b, c] = plan_.instructions_[i].operands;
    std::byte* const to =
        i + 1 == plan_.instructions_.size() ? out : scratch_ + step.scratch_offset;
    nodes[kMaxInputs + i] = to;
    if (step.is_constant && count <= constants_computed_) continue;
    const std::int64_t length = is_in_row && plan_.is_single_[kMaxInputs + i] ? 1 : count;
    if (step.converter) {
      (*step.converter)(to, nodes[a], length);
    } else {
      (is_in_row ? step.loop_in_row : step.loop)(to, nodes[a], nodes[b], nodes[c], length);
    }
  }
  constants_computed_ = std::max(constants_computed_, count);
}

void Evaluator::ComputeRows(std::int64_t rows, std::byte* out, std::int64_t out_pitch) {
  // Where the values of an input or a step lie. The sizes are in bytes.
  struct Node {
    const std::byte* Row(std::int64_t row) const { return data + (row * pitch); }

    const std::byte* data;
    std::int64_t width;
    std::int64_t pitch;
  };
  std::array<Node, kMaxInputs + kMaxInstructions> nodes;
  const ExpressionArgs& args = plan_.args_;
  const auto& [length, strides] = args.walk.inner();
  const auto& plane = args.walk.axes[args.walk.rank - 2];
  for (int i = 0; i < args.input_count; ++i) {
    const EvaluationPlan::Input& input = plan_.inputs_[i];
    const std::int64_t width = input.array.width;
    const bool is_in_place = plan_.is_single_[i] || (strides[i] == 1 && input.repeats_for == 0);
    nodes[i] = is_in_place ? Node{input.array.data + (row_offsets_.of[i] * width), width,
                                  plane.stride[i] * width}
                           : Node{Read(i, row_start_, rows * length), width, length * width};
  }
  for (std::size_t i = 0; i < plan_.instructions_.size(); ++i) {
    const EvaluationPlan::Step& step = plan_.steps_[i];
    const Instruction& instruction = plan_.instructions_[i];
    const bool is_single = plan_.is_single_[kMaxInputs + i];
    const std::int64_t columns = is_single ? 1 : length;
    const std::int64_t width = ItemSize(instruction.result_dtype);
    const bool is_last = i + 1 == plan_.instructions_.size();
    std::byte* const to = is_last ? out : scratch_ + step.scratch_offset;
    const std::int64_t pitch = is_last ? out_pitch : columns * width;
    nodes[kMaxInputs + i] = {to, width, pitch};
    if (step.is_constant && rows * length <= constants_computed_) continue;
    // One call covers all the rows if the result is dense, and each operand is dense or a scalar.
    const bool takes_one_call =
        pitch == columns * width && std::ranges::all_of(instruction.operands, [&](int operand) {
          const bool is_one_value = plan_.is_single_[operand] && !is_single;
          return nodes[operand].pitch == (is_one_value ? 0 : columns * nodes[operand].width);
        });
    const std::int64_t count = takes_one_call ? rows * columns : columns;
    const Node a = nodes[instruction.operands[0]];
    const Node b = nodes[instruction.operands[1]];
    const Node c = nodes[instruction.operands[2]];
    for (std::int64_t row = 0; row < (takes_one_call ? 1 : rows); ++row) {
      if (step.converter) {
        (*step.converter)(to + (row * pitch), a.Row(row), count);
      } else {
        step.loop_in_row(to + (row * pitch), a.Row(row), b.Row(row), c.Row(row), count);
      }
    }
  }
  constants_computed_ = std::max(constants_computed_, rows * length);
  AdvanceInPlane(rows - 1);
}

}  // namespace tensoryard::cpu
