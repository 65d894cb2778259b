#include "engine/cuda/fused_plan.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace tensoryard::cuda {
namespace {

constexpr std::int64_t kWidestLoad = 16;

// Whether some group of neighbours would lie in two rows.
template <int kArrays>
bool Straddles(const Walk<kArrays>& walk, int lanes) {
  return walk.rank > 1 && walk.inner().extent % lanes != 0;
}

// Enough to load the narrowest array in wide packs, unless a group would straddle two rows.
int LanesFor(const ElementwiseArgs& args) {
  std::int64_t narrowest = ItemSize(args.result_dtype());
  for (int i = 0; i < args.input_count; ++i) {
    if (args.walk.inner().stride[i] == 1)
      narrowest = std::min(narrowest, ItemSize(args.inputs[i].dtype));
  }
  int lanes = static_cast<int>(std::min<std::int64_t>(kWidestLoad / narrowest, 8));
  const bool is_dense = args.out_walk.rank == 0;
  while (lanes > 1 && (Straddles(args.walk, lanes) || Straddles(args.out_walk, lanes) ||
                       (is_dense && !StartsAPack(args.out, args.result_dtype(), lanes)))) {
    lanes /= 2;
  }
  return lanes;
}

bool IsPacked(const ExpressionArgs& args, int input, int lanes) {
  for (int axis = 0; axis < args.walk.rank - 1; ++axis) {
    if (args.walk.axes[axis].stride[input] % lanes != 0) return false;
  }
  return args.walk.inner().stride[input] == 1 &&
         StartsAPack(args.inputs[input].data, args.inputs[input].dtype, lanes);
}

// The stages that compute the expression, each after a comma.
std::string StagesOf(const ExpressionArgs& args, int lanes) {
  std::string kernel;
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
  return kernel;
}

int ResultNode(const ExpressionArgs& args) {
  return args.instruction_count == 0 ? 0 : kMaxInputs + args.instruction_count - 1;
}

}  // namespace

bool StartsAPack(const void* data, DType dtype, int lanes) {
  const std::int64_t alignment = std::min(kWidestLoad, lanes * ItemSize(dtype));
  return reinterpret_cast<std::uintptr_t>(data) % alignment == 0;
}

FusedPlan PlanFusedKernel(const ElementwiseArgs& args) {
  const int lanes = LanesFor(args);
  return {.kernel = absl::StrFormat("Kernel<%d%s, %s<%d, %d>>", lanes, StagesOf(args, lanes),
                                    args.out_walk.rank == 0 ? "Store" : "StoreStrided",
                                    ResultNode(args), static_cast<int>(args.result_dtype())),
          .lanes = lanes};
}

std::string PlanFusedReduction(const ExpressionArgs& terms, const ReducePass& pass) {
  const int lanes = pass.has_even_groups() && !Straddles(terms.walk, kGroupTerms) ? kGroupTerms : 1;
  const DType dtype = pass.term_dtype == DType::kBool ? DType::kUint8 : pass.term_dtype;
  return absl::StrFormat("Reducing<%d, %d, %d, %d%s>", static_cast<int>(pass.reduction),
                         static_cast<int>(dtype), ResultNode(terms), lanes, StagesOf(terms, lanes));
}

}  // namespace tensoryard::cuda
