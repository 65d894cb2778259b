#pragma once

// Interprets an expression a block at a time, so that its intermediate results stay in L1.

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "engine/backend/kernel_args.h"
#include "engine/backend/thresholds.h"
#include "engine/cpu/converter.h"
#include "engine/cpu/scalar_loops.h"
#include "engine/cpu/strided_array.h"
#include "engine/cpu/transposed_band.h"

namespace tensoryard::cpu {

// The most values of the widest dtype that one call of an Evaluator gives.
inline constexpr std::int64_t kEvaluatedBlock = 1024;

// From this length, a call of an Evaluator for each row costs less than copying rows together.
inline std::int64_t LongRowLength() { return Threshold(192, 16); }

// The bytes of the widest element among the inputs and the steps.
std::int64_t WidestElement(const ExpressionArgs& args);

// What all the threads that evaluate one expression share: how to read each input, which loop runs
// each instruction, and where in scratch memory each of them leaves its block.
class EvaluationPlan {
 public:
  // `block` is the most values that any call of Evaluator::Values will ask for.
  EvaluationPlan(const ExpressionArgs& args, std::int64_t block);
  EvaluationPlan(const EvaluationPlan&) = delete;
  EvaluationPlan& operator=(const EvaluationPlan&) = delete;

  // The estimated time to compute one value.
  std::int64_t nanoseconds() const { return nanoseconds_; }
  // Whether an input has dense rows with gaps between them.
  bool has_separate_rows() const { return has_separate_rows_; }
  // Whether the loops take the walk's rows one by one, so as to read in place an input that has
  // gaps or one value for each row. A call is then quickest if it ends where a row does.
  bool goes_by_rows() const { return goes_by_rows_; }

  // Returns the address of these values if they need no computing and are dense, and otherwise
  // null.
  const std::byte* Stored(std::int64_t first, std::int64_t count) const {
    return args_.instruction_count == 0 ? inputs_[0].array.InPlace(first, count) : nullptr;
  }

 private:
  friend class Evaluator;

  struct Input {
    StridedArray array;
    // A broadcast input repeats the same `period` elements for `repeats_for` steps of the walk. If
    // it repeats for long, one block is copied to scratch memory and reused. Otherwise both are
    // zero.
    std::int64_t period;
    std::int64_t repeats_for;
    std::int64_t scratch_offset;
    // The bytes between the input's elements, if prefetching them pays. Otherwise zero.
    std::int64_t prefetch_pitch;
    // Whether the input is large, and has dense rows that lie too far apart to prefetch as one.
    bool has_distant_rows;
    // If the input is read through a TransposedBand, the band's axis and its place in the scratch.
    std::optional<int> band_axis;
    std::int64_t band_offset;
  };
  struct Step {
    ScalarLoop loop;
    std::optional<Converter> converter;
    std::int64_t scratch_offset;
    // Whether the step gives one value throughout, so that one block of it serves every call.
    bool is_constant;
    // The loop for one row, where the second operand may be a single value.
    ScalarLoop loop_in_row;
  };

  static constexpr std::int64_t kWidestBlockBytes = 16 * kEvaluatedBlock;
  static constexpr std::int64_t kScratchBytes =
      ((2 * kMaxInputs) + kMaxInstructions + 1) * (kWidestBlockBytes + 64);

  // The first three return how much scratch memory has been used so far.
  std::int64_t PlanInputs();
  std::int64_t PlanSteps(std::int64_t scratch_used);
  std::int64_t PlanRows(std::int64_t scratch_used);
  void PlanBands(std::int64_t scratch_used);
  void PlanSingles();

  const ExpressionArgs& args_;
  std::array<Instruction, kMaxInstructions> room_for_instructions_;
  const std::span<const Instruction> instructions_;
  const std::int64_t block_;
  std::int64_t nanoseconds_ = 0;
  std::int64_t band_bytes_ = 0;
  bool has_separate_rows_ = false;
  bool has_distant_rows_ = false;
  bool goes_by_rows_ = false;
  // For each input and step, whether a row needs only one value of it.
  std::array<bool, kMaxInputs + kMaxInstructions> is_single_ = {};
  const Input* stream_ = nullptr;
  std::array<Input, kMaxInputs> inputs_;
  std::array<Step, kMaxInstructions> steps_;
};

// One thread's scratch memory for a plan. Only as much of it is touched as the expression needs.
class Evaluator {
 public:
  explicit Evaluator(const EvaluationPlan& plan) : plan_(plan) { laid_out_.fill(-1); }

  // Returns `count` dense values from step `first` of the walk on. They are valid until the next
  // call. If `out` is given they are written there instead, unless EvaluationPlan::Stored has them,
  // and so stay valid longer.
  const std::byte* Values(std::int64_t first, std::int64_t count, std::byte* out = nullptr);

  // Like Values, for a plan that goes by rows, and an `out` whose rows lie `pitch` values apart.
  void WriteRows(std::int64_t first, std::int64_t count, std::byte* out, std::int64_t pitch);

  // Prefetches the inputs of a later call, whose steps may lie past the end of the walk. The loops
  // prefetch what lies just ahead of them by themselves.
  void Expect(std::int64_t first, std::int64_t count) const;

  // Returns the address of step `first` in an input that is read sequentially, and has as many
  // bytes for each step as a result has. It is for prefetching, and is null if there is no such
  // input.
  const std::byte* StreamAt(std::int64_t first) const;

 private:
  const std::byte* Read(int input, std::int64_t first, std::int64_t count);
  // Prefetches the distant rows that follow these values.
  void ExpectDistantRows(std::int64_t first, std::int64_t count);
  // These two run the instructions, and write the last one's values to `out`. The first calls each
  // loop once. The second takes whole rows of the current plane, from the current row on, and puts
  // them `out_pitch` bytes apart.
  void ComputeRun(std::int64_t first, std::int64_t count, std::byte* out);
  void ComputeRows(std::int64_t rows, std::byte* out, std::int64_t out_pitch);
  // Makes the row that holds this step of the walk the current one, and returns the step's column.
  std::int64_t MoveToRowOf(std::int64_t step);
  void AdvanceInPlane(std::int64_t rows);

  const EvaluationPlan& plan_;
  // The current row's first step, its number along the next axis out, and its place in each input.
  std::int64_t row_start_ = 0;
  std::int64_t row_in_plane_ = 0;
  Walk<kMaxInputs>::Offsets row_offsets_ = {};
  std::int64_t end_of_last_call_ = 0;
  // For each input that repeats, which of its runs of `repeats_for` steps is in scratch memory.
  std::array<std::int64_t, kMaxInputs> laid_out_;
  // How many values of each constant step are in the scratch.
  std::int64_t constants_computed_ = 0;
  std::array<std::optional<TransposedBand>, kMaxInputs> bands_;
  alignas(64) std::byte scratch_[EvaluationPlan::kScratchBytes];
};

}  // namespace tensoryard::cpu
