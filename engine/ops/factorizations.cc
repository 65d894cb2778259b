#include <algorithm>
#include <array>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/ops/op.h"
#include "engine/ops/svd.h"

namespace tensoryard {
namespace {

SvdVectors VectorsWanted(const Settings& settings) {
  if (!settings.Get<bool>("compute_uv")) return SvdVectors::kNone;
  return settings.Get<bool>("full_matrices") ? SvdVectors::kFull : SvdVectors::kThin;
}

ResultNames SvdNames(const Settings& settings) {
  static constexpr std::array<std::string_view, 3> kNames = {"u", "s", "vh"};
  const ResultNames all = kNames;
  return VectorsWanted(settings) == SvdVectors::kNone ? all.subspan(1, 1) : all;
}

absl::StatusOr<ResultTypes> SvdRule(OperandTypes operands, const Settings& settings) {
  const TensorType& a = operands[0];
  if (a.rank() < 2) {
    return InvalidArgument("needs a matrix or a stack of matrices, got shape %s",
                           FormatShape(a.shape));
  }
  const DType dtype = FactorDType(a.dtype);
  const std::int64_t m = a.shape[a.rank() - 2];
  const std::int64_t n = a.shape.back();
  const std::int64_t k = std::min(m, n);
  const TensorType s = Stacked(a.shape, ComponentType(dtype), {k});
  const SvdVectors vectors = VectorsWanted(settings);
  if (vectors == SvdVectors::kNone) return ResultTypes{s};
  const bool full = vectors == SvdVectors::kFull;
  return ResultTypes{Stacked(a.shape, dtype, {m, full ? m : k}), s,
                     Stacked(a.shape, dtype, {full ? n : k, n})};
}

absl::StatusOr<Tensor> Identities(const Executor& executor, const TensorType& type) {
  TY_ASSIGN_OR_RETURN(Tensor result, executor.Zeros(type));
  if (result.element_count() == 0) return result;
  TY_ASSIGN_OR_RETURN(const Tensor one, executor.OnHost().Allocate({.dtype = type.dtype}));
  StoreAs(type.dtype, one.host_data(), 0, 1);
  const std::int64_t side = type.shape.back();
  const Shape diagonals = {result.element_count() / (side * side), side};
  TY_RETURN_IF_ERROR(
      executor.Assign(result.View(diagonals, {side * side, side + 1}), one.BroadcastTo(diagonals)));
  return result;
}

absl::StatusOr<Tensors> RunSvd(const OpCall& call) {
  const Tensor& a = call.operands[0];
  if (a.element_count() > 0) return Svd(call.executor, a, VectorsWanted(call.settings));
  // All factors of an empty matrix are empty, but for the identity that full_matrices asks for.
  Tensors results;
  for (std::size_t i = 0; i < call.result_types.size(); ++i) {
    TY_ASSIGN_OR_RETURN(Tensor result, Identities(call.executor, call.result_type(i)));
    results.push_back(std::move(result));
  }
  return results;
}

double SvdCost(OperandTypes operands) {
  const Shape& shape = operands[0].shape;
  return 50 + static_cast<double>(std::min(shape.back(), shape[shape.size() - 2]));
}

}  // namespace

std::vector<Op> FactorizationOps() {
  return {
      {.info = {.name = "svd",
                .summary =
                    "a = u @ diag(s) @ vh with s descending, for a matrix or a stack of them.",
                .operands = {"a"},
                .attributes = {Defaulted("full_matrices", false, "Make u and vh square."),
                               Defaulted("compute_uv", true, "False gives s alone.")}},
       .rule = SvdRule,
       .run = RunSvd,
       .result_names = SvdNames,
       .cost_per_element = SvdCost},
  };
}

}  // namespace tensoryard
