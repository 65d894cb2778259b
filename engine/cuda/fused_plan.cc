#include "engine/cuda/fused_plan.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "engine/backend/thresholds.h"

namespace tensoryard::cuda {
namespace {

constexpr std::int64_t kWidestLoad = 16;

// Whether some strip of neighbours would lie in two rows.
template <int kArrays>
bool Straddles(const Walk<kArrays>& walk, int lanes) {
  return walk.rank > 1 && walk.inner().extent % lanes != 0;
}

// The size of the smallest elements that are read or written densely.
std::int64_t NarrowestOf(const ElementwiseArgs& args) {
  std::int64_t narrowest = ItemSize(args.result_dtype());
  for (int i = 0; i < args.input_count; ++i) {
    if (args.walk.inner().stride[i] == 1)
      narrowest = std::min(narrowest, ItemSize(args.inputs[i].dtype));
  }
  return narrowest;
}

// The most lanes, up to `lanes`, with which no strip straddles two rows or is stored unaligned.
int FittingLanes(const ElementwiseArgs& args, int lanes) {
  const bool is_dense = args.out_walk.rank == 0;
  while (lanes > 1 && (Straddles(args.walk, lanes) || Straddles(args.out_walk, lanes) ||
                       (is_dense && !StartsAPack(args.out, args.result_dtype(), lanes)))) {
    lanes /= 2;
  }
  return lanes;
}

// Whether an int32, which a GPU computes with far faster, holds every index and offset of the walk.
// It leaves room for the idle threads of the last block.
template <int kArrays>
bool FitsInInt32(const Walk<kArrays>& walk) {
  const std::int64_t largest = Threshold((2 * kGiB) - kMiB, 16 * kKiB);
  for (int array = 0; array < kArrays; ++array) {
    std::int64_t reach = 0;
    for (int i = 0; i < walk.rank; ++i)
      reach += (walk.axes[i].extent - 1) * std::abs(walk.axes[i].stride[array]);
    if (reach > largest) return false;
  }
  return walk.count() <= largest;
}

std::string WalksOf(const ExpressionArgs& args, const Walk<1>& out_walk) {
  return absl::StrFormat("Walks<std::int%d_t, %d, %d>",
                         FitsInInt32(args.walk) && FitsInInt32(out_walk) ? 32 : 64, args.walk.rank,
                         out_walk.rank);
}

bool IsPacked(const ExpressionArgs& args, int input, int lanes) {
  for (int axis = 0; axis < args.walk.rank - 1; ++axis) {
    if (args.walk.axes[axis].stride[input] % lanes != 0) return false;
  }
  return args.walk.inner().stride[input] == 1 &&
         StartsAPack(args.inputs[input].data, args.inputs[input].dtype, lanes);
}

// Its values are taken as `values_dtype`, which may stand in for bool.
std::string FormulaOf(const ExpressionArgs& args, DType values_dtype, int lanes) {
  const int last_node = args.instruction_count == 0 ? 0 : kMaxInputs + args.instruction_count - 1;
  std::string kernel = absl::StrFormat("Formula<%d, %d", last_node, static_cast<int>(values_dtype));
  for (int i = 0; i < args.input_count; ++i) {
    const DType dtype = args.inputs[i].dtype;
    if (args.inputs[i].data == nullptr) {
      absl::StrAppendFormat(&kernel, ", Constant<%d, %d>", i, static_cast<int>(dtype));
    } else if (IsPacked(args, i, lanes)) {
      absl::StrAppendFormat(&kernel, ", LoadPack<%d, %d>", i, static_cast<int>(dtype));
    } else {
      absl::StrAppendFormat(&kernel, ", Load<%d, %d, %v>", i, static_cast<int>(dtype),
                            args.walk.inner().stride[i] == 0);
    }
  }
  for (int i = 0; i < args.instruction_count; ++i) {
    const auto& [function, dtype, result_dtype, operands] = args.instructions[i];
    if (function == ScalarFunction::kConvert) {
      absl::StrAppendFormat(&kernel, ", Convert<%d, %d, %d, %d>", kMaxInputs + i,
                            static_cast<int>(result_dtype), static_cast<int>(dtype), operands[0]);
    } else {
      absl::StrAppendFormat(&kernel, ", Apply<%d, %d, %d, %d, %d, %d>", kMaxInputs + i,
                            static_cast<int>(function), static_cast<int>(dtype), operands[0],
                            operands[1], operands[2]);
    }
  }
  return kernel + ">";
}

}  // namespace

bool StartsAPack(const void* data, DType dtype, int lanes) {
  const std::int64_t alignment = std::min(kWidestLoad, lanes * ItemSize(dtype));
  return reinterpret_cast<std::uintptr_t>(data) % alignment == 0;
}

FusedPlan PlanFusedKernel(const ElementwiseArgs& args) {
  // A thread must load about this many elements at once to keep the memory busy.
  const int elements = static_cast<int>(std::min<std::int64_t>(kWidestLoad / NarrowestOf(args), 8));
  const int lanes = FittingLanes(args, elements);
  return {.kernel =
              absl::StrFormat("Storing<%s, %s, %d, %d>", WalksOf(args, args.out_walk),
                              FormulaOf(args, args.result_dtype(), lanes), lanes, elements / lanes),
          .blocks = CeilDiv(args.walk.count(), std::int64_t{elements} * kBlockThreads)};
}

std::string PlanFusedReduction(const ExpressionArgs& terms, const ReducePass& pass) {
  const bool is_packed = pass.has_even_groups() && !Straddles(terms.walk, kGroupTerms);
  const DType dtype = pass.term_dtype == DType::kBool ? DType::kUint8 : pass.term_dtype;
  return absl::StrFormat("Reducing<%s, %s, %d, %v>", WalksOf(terms, {}),
                         FormulaOf(terms, dtype, is_packed ? kGroupTerms : 1),
                         static_cast<int>(pass.reduction), is_packed);
}

FusedArgs FusedArgsFor(const ExpressionArgs& terms, const ReducePass& pass) {
  // Most of it is room for axes, which would take longer to clear than the rest takes to fill.
  FusedArgs fused;
  fused.pass = pass;
  std::copy_n(terms.inputs, terms.input_count, fused.inputs);
  WriteAxes(terms.walk, fused.axes);
  return fused;
}

FusedArgs FusedArgsFor(const ElementwiseArgs& args) {
  FusedArgs fused = FusedArgsFor(args, {});
  fused.out = args.out;
  fused.count = args.walk.count();
  WriteAxes(args.out_walk, fused.axes + args.walk.rank);
  return fused;
}

}  // namespace tensoryard::cuda
