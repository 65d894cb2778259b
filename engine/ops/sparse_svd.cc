// The leading singular triplets of a sparse matrix. Lanczos iteration on the smaller Gram matrix,
// which is never formed, finds one side's vectors. The exact SVD of their image gives the rest.

#include <array>
#include <cmath>

#include "engine/ops/composer.h"
#include "engine/ops/lanczos.h"
#include "engine/ops/matrices.h"
#include "engine/ops/sparse_operands.h"
#include "engine/ops/svd.h"

namespace tensoryard {
namespace {

// The matrix or its transpose, whichever is tall, in double precision. Both it and its adjoint are
// kept by rows, since a product along rows needs no sums of its own for each core.
struct TallSparse {
  // Centring a matrix's columns is the same as centring each vector on the side of its rows.
  enum class Centring : std::uint8_t { kNone, kLongSide, kShortSide };

  absl::StatusOr<Tensor> Centred(const Executor& executor, const Tensor& x, Centring side) const {
    if (centring != side) return x;
    Composer c(executor);
    const Term given = c.Given(x);
    return c.Stored(c("subtract", {given, c.Reduce("mean", given, {0}, /*keepdims=*/true)}));
  }

  absl::StatusOr<Tensor> Times(const Executor& executor, const Tensor& x) const {
    TY_ASSIGN_OR_RETURN(const Tensor centred, Centred(executor, x, Centring::kShortSide));
    TY_ASSIGN_OR_RETURN(const Tensor image, matrix.Times(executor, centred));
    return Centred(executor, image, Centring::kLongSide);
  }

  absl::StatusOr<Tensor> GramTimes(const Executor& executor, const Tensor& x) const {
    TY_ASSIGN_OR_RETURN(const Tensor image, Times(executor, x));
    // What rounding left of a large mean would be multiplied by that mean again.
    TY_ASSIGN_OR_RETURN(const Tensor centred, Centred(executor, image, Centring::kLongSide));
    TY_ASSIGN_OR_RETURN(const Tensor back, adjoint.Times(executor, centred));
    return Centred(executor, back, Centring::kShortSide);
  }

  CsrTensors matrix;
  CsrTensors adjoint;
  // Whether `matrix` is the transpose of the one that the caller means.
  bool is_transposed;
  Centring centring;
  // The power of two that the values were multiplied by, to keep their fourth powers in range.
  double scale;
};

absl::StatusOr<TallSparse> AsTallSparse(const OpCall& call) {
  const Executor& executor = call.executor;
  const DType dtype = Promote(FactorDType(call.operands[0].dtype()), DType::kFloat64);
  TY_ASSIGN_OR_RETURN(CsrTensors given, CsrTensors::Of(executor, call.operands, dtype,
                                                       call.settings.Get<std::int64_t>("columns")));
  TY_ASSIGN_OR_RETURN(const double largest, executor.MaxMagnitude(given.values));
  if (!std::isfinite(largest)) {
    return NotFactorable({given.rows(), given.columns}, 0,
                         absl::StrFormat("contains %s; every value must be finite",
                                         std::isnan(largest) ? "NaN" : "Inf"));
  }
  Composer c(executor);
  double scale = 1;
  if (largest > 0x1p100 || (largest > 0 && largest < 0x1p-100)) {
    scale = std::ldexp(1.0, std::clamp(-std::ilogb(largest), -1000, 1000));
    TY_ASSIGN_OR_RETURN(
        given.values,
        c.Stored(c("multiply", {c.Given(given.values), c.Scalar(scale, DType::kFloat64)})));
  }
  TY_ASSIGN_OR_RETURN(CsrTensors other, given.Transposed(executor));
  const bool is_wide = given.rows() < given.columns;
  if (is_wide) std::swap(given, other);
  TY_ASSIGN_OR_RETURN(other.values, c.Stored(c.Conjugated(c.Given(other.values))));
  const bool is_transposed = is_wide != call.settings.Get<bool>("trans");
  using enum TallSparse::Centring;
  const auto side = is_transposed ? kShortSide : kLongSide;
  return TallSparse{given, other, is_transposed, call.settings.Get<bool>("center") ? side : kNone,
                    scale};
}

absl::StatusOr<ResultTypes> CsrSvdRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const Shape a, CsrShape(operands, settings));
  const auto k = settings.Get<std::int64_t>("k");
  if (k < 0 || k > std::min(a[0], a[1])) {
    return InvalidArgument("the rank k of a matrix of shape %s must be from 0 to %d, got %d",
                           FormatShape(a), std::min(a[0], a[1]), k);
  }
  for (const char* name : {"oversamples", "iterations"}) {
    constexpr std::int64_t kMost = 10'000;
    if (const auto* value = settings.Find<std::int64_t>(name);
        value != nullptr && (*value < 0 || *value > kMost)) {
      return InvalidArgument("%s must be from 0 to %d, got %d", name, kMost, *value);
    }
  }
  if (const auto* tolerance = settings.Find<double>("tolerance");
      tolerance != nullptr && !(*tolerance >= 0 && *tolerance < 1)) {
    return InvalidArgument("tolerance must be at least 0 and below 1, got %g", *tolerance);
  }
  const DType dtype = FactorDType(operands[0].dtype);
  const TensorType s = {ComponentType(dtype), {k}};
  if (!settings.Get<bool>("compute_uv")) return ResultTypes{s, TensorType()};
  return ResultTypes{TensorType{dtype, {a[0], k}}, s, TensorType{dtype, {k, a[1]}}, TensorType()};
}

ResultNames CsrSvdResults(ResultNames all, const Settings& settings) {
  static constexpr std::array<std::string_view, 2> kWithoutVectors = {"s", "residual"};
  return settings.Get<bool>("compute_uv") ? all : kWithoutVectors;
}

LanczosOptions LanczosOptionsFor(const OpCall& call, const TallSparse& a) {
  const auto k = call.settings.Get<std::int64_t>("k");
  const auto* spare = call.settings.Find<std::int64_t>("oversamples");
  const auto* tolerance = call.settings.Find<double>("tolerance");
  const bool is_single = ComponentType(call.result_type().dtype) == DType::kFloat32;
  const double usual_tolerance = is_single ? 1e-6 : 1e-10;
  return {.dtype = a.matrix.values.dtype(),
          .side = a.matrix.columns,
          .count = k,
          .spare = spare != nullptr ? *spare : std::max<std::int64_t>(k, 26),
          .most_restarts = call.settings.Get<std::int64_t>("iterations"),
          .tolerance = tolerance != nullptr ? *tolerance : usual_tolerance,
          .seed = static_cast<std::uint64_t>(call.settings.Get<std::int64_t>("seed"))};
}

// Gives u, s, vh and the residual, in double precision.
absl::StatusOr<Tensors> CsrFactors(const OpCall& call) {
  const Executor& executor = call.executor;
  TY_ASSIGN_OR_RETURN(const TallSparse a, AsTallSparse(call));
  const LanczosOptions options = LanczosOptionsFor(call, a);
  TY_ASSIGN_OR_RETURN(
      const LeadingEigenvectors right,
      Lanczos(executor, options, [&](const Tensor& x) { return a.GramTimes(executor, x); }));
  TY_ASSIGN_OR_RETURN(const Tensor image, a.Times(executor, right.vectors.Transposed()));
  TY_ASSIGN_OR_RETURN(Tensors factors, LeadingSvd(executor, image, options.count));
  Composer c(executor);
  const Term s = c("divide", {c.Given(factors[1]), c.Scalar(a.scale, DType::kFloat64)});
  const Term vh = c("matmul", {c.Given(factors[2]), c.Conjugated(c.Given(right.vectors))});
  TY_ASSIGN_OR_RETURN(factors[1], c.Stored(s));
  TY_ASSIGN_OR_RETURN(factors[2], c.Stored(vh));
  if (a.is_transposed) {
    TY_ASSIGN_OR_RETURN(factors, OfTranspose(factors));
  }
  TY_ASSIGN_OR_RETURN(Tensor residual, executor.Scalar(right.residual, DType::kFloat64));
  factors.push_back(std::move(residual));
  return factors;
}

absl::StatusOr<Tensors> RunCsrSvd(const OpCall& call) {
  Tensors results;
  if (call.settings.Get<std::int64_t>("k") == 0) {
    for (std::size_t i = 0; i < call.result_types.size(); ++i) {
      TY_ASSIGN_OR_RETURN(Tensor nothing, call.executor.Zeros(call.result_type(i)));
      results.push_back(std::move(nothing));
    }
    return results;
  }
  TY_ASSIGN_OR_RETURN(results, CsrFactors(call));
  if (!call.settings.Get<bool>("compute_uv")) results = Tensors{results[1], results[3]};
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].dtype() == call.result_type(i).dtype) continue;
    TY_ASSIGN_OR_RETURN(results[i], call.executor.Copy(results[i], call.result_type(i).dtype));
  }
  return results;
}

}  // namespace

std::vector<Op> SparseSvdOps() {
  return {
      {.info = {"csr_truncated_svd",
                "truncated_svd of a matrix in compressed sparse rows, and the residual it reached.",
                {"values", "indices", "pointers"},
                {CsrColumnsAttribute(), CsrTransAttribute(),
                 Required("k", AttributeType::kInt, "The rank of the result."),
                 Neutral(Defaulted("seed", std::int64_t{0}, "Of the random start.")),
                 Optional("tolerance", AttributeType::kFloat,
                          "The relative residual to stop at; by default 1e-10, or 1e-6 in single "
                          "precision."),
                 Defaulted("iterations", std::int64_t{100}, "The most restarts."),
                 Optional("oversamples", AttributeType::kInt,
                          "Directions to follow besides the k; by default k, and at least 26."),
                 Defaulted("center", false, "Take each column's mean from it first."),
                 Defaulted("compute_uv", true, "False leaves out u and vh.")}},
       .rule = CsrSvdRule,
       .run = RunCsrSvd,
       .results = {"u", "s", "vh", "residual"},
       .chosen_results = CsrSvdResults,
       // Even a tiny matrix may take thousands of steps.
       .cost_per_element = [](OperandTypes /*operands*/) { return 1e5; }},
  };
}

}  // namespace tensoryard
