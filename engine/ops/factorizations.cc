#include <algorithm>

#include "engine/core/status.h"
#include "engine/ops/matrices.h"
#include "engine/ops/op.h"
#include "engine/ops/svd.h"
#include "engine/ops/truncated_svd.h"

namespace tensoryard {
namespace {

SvdVectors VectorsWanted(const Settings& settings) {
  if (!settings.Get<bool>("compute_uv")) return SvdVectors::kNone;
  return settings.Get<bool>("full_matrices") ? SvdVectors::kFull : SvdVectors::kThin;
}

ResultNames SvdResults(ResultNames all, const Settings& settings) {
  return settings.Get<bool>("compute_uv") ? all : all.subspan(1, 1);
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

// All factors of an empty matrix are empty, but for the identity that full_matrices asks for.
absl::StatusOr<Tensors> EmptyFactors(const OpCall& call) {
  Tensors results;
  for (std::size_t i = 0; i < call.result_types.size(); ++i) {
    TY_ASSIGN_OR_RETURN(Tensor result, Identities(call.executor, call.result_type(i)));
    results.push_back(std::move(result));
  }
  return results;
}

absl::StatusOr<Tensors> RunSvd(const OpCall& call) {
  const Tensor& a = call.operands[0];
  if (a.element_count() == 0) return EmptyFactors(call);
  return Svd(call.executor, a, VectorsWanted(call.settings));
}

absl::StatusOr<ResultTypes> TruncatedSvdRule(OperandTypes operands, const Settings& settings) {
  const TensorType& a = operands[0];
  if (a.rank() != 2) return InvalidArgument("needs a matrix, got shape %s", FormatShape(a.shape));
  const auto k = settings.Get<std::int64_t>("k");
  if (const std::int64_t shorter = std::min(a.shape[0], a.shape[1]); k < 0 || k > shorter) {
    return InvalidArgument("the rank k of a matrix of shape %s must be from 0 to %d, got %d",
                           FormatShape(a.shape), shorter, k);
  }
  for (const auto& [name, most] : {std::pair{"oversamples", 10'000}, {"iterations", 100}}) {
    if (const auto* value = settings.Find<std::int64_t>(name);
        value != nullptr && (*value < 0 || *value > most)) {
      return InvalidArgument("%s must be from 0 to %d, got %d", name, most, *value);
    }
  }
  const DType dtype = FactorDType(a.dtype);
  const TensorType s = {.dtype = ComponentType(dtype), .shape = {k}};
  if (!settings.Get<bool>("compute_uv")) return ResultTypes{s};
  return ResultTypes{TensorType{.dtype = dtype, .shape = {a.shape[0], k}}, s,
                     TensorType{.dtype = dtype, .shape = {k, a.shape[1]}}};
}

absl::StatusOr<Tensors> RunTruncatedSvd(const OpCall& call) {
  const auto integer = [&](std::string_view name) { return call.settings.Get<std::int64_t>(name); };
  if (integer("k") == 0) return EmptyFactors(call);
  // A narrower block would be no faster, as its products wait for memory.
  const std::int64_t usual = std::max<std::int64_t>(4, 24 - integer("k"));
  const auto* asked = call.settings.Find<std::int64_t>("oversamples");
  TY_ASSIGN_OR_RETURN(Tensors factors,
                      TruncatedSvd(call.executor, call.operands[0],
                                   {.rank = integer("k"),
                                    .oversamples = asked != nullptr ? *asked : usual,
                                    .iterations = integer("iterations"),
                                    .seed = static_cast<std::uint64_t>(integer("seed"))}));
  return call.settings.Get<bool>("compute_uv") ? factors : Tensors{factors[1]};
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
       .results = {"u", "s", "vh"},
       .chosen_results = SvdResults,
       .cost_per_element = SvdCost},
      {.info = {.name = "truncated_svd",
                .summary = "Approximately, the k largest values of svd and their vectors.",
                .operands = {"a"},
                .attributes =
                    {Required("k", AttributeType::kInt, "The rank of the result."),
                     Neutral(Defaulted("seed", std::int64_t{0}, "Of the random start.")),
                     Defaulted("iterations", std::int64_t{4},
                               "More is nearer; each takes two passes over a."),
                     Optional(
                         "oversamples", AttributeType::kInt,
                         "Directions to follow besides the k; by default 4, or enough to make 24."),
                     Defaulted("compute_uv", true, "False gives s alone.")}},
       .rule = TruncatedSvdRule,
       .run = RunTruncatedSvd,
       .results = {"u", "s", "vh"},
       .chosen_results = SvdResults,
       .cost_per_element = SvdCost,
       .pages = true},
  };
}

}  // namespace tensoryard
