#include <cmath>

#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

Term RootOfSumOfPowers(Composer& c, const Term& sizes, double p, const Shape& axes, bool keepdims) {
  const Term total = c.Total(c("pow", {sizes, c.Scalar(p, sizes.dtype())}), axes, keepdims,
                             {Reduction::kSum, DType::kFloat64}, 0);
  return c("pow", {total, c.Scalar(1 / p, DType::kFloat64)});
}

// It is given in float64 or in the dtype that x is computed in.
Term PNorm(Composer& c, const Term& x, double p, const Shape& axes, bool keepdims) {
  const DType dtype = ComponentType(WorkingFloat(x.dtype()));
  if (p == 0) return c.Convert(c.Reduce("count_nonzero", x, axes, keepdims), dtype);
  if (p == 2)
    return c.Total(x, axes, keepdims, {Reduction::kSquares, dtype, {.takes_root = true}}, 0);
  const Term sizes = c("abs", {c.Convert(x, WorkingFloat(x.dtype()))});
  const Totalling extreme = {p > 0 ? Reduction::kMaximum : Reduction::kMinimum, dtype};
  if (std::isinf(p)) return c.Total(sizes, axes, keepdims, extreme, p > 0 ? 0 : -p);
  if (p == 1) return c.Total(sizes, axes, keepdims, {Reduction::kSum, dtype}, 0);
  // Such powers only bring numbers nearer to 1.
  if (p > -0.8 && p < 1) return RootOfSumOfPowers(c, sizes, p, axes, keepdims);
  // Others are taken relative to the term that counts most, so that none overflows.
  Term scale = c.Total(sizes, axes, true, extreme, 1);
  scale =
      c("where", {c("logical_and", {scale, c("isfinite", {scale})}), scale, c.Scalar(1, dtype)});
  const Term root = RootOfSumOfPowers(c, c("divide", {sizes, scale}), p, axes, keepdims);
  return c("multiply", {root, c.Reshape(scale, root.shape())});
}

Terms VectorNorm(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = c.Axes(settings.Find<IntList>("axes"), x[0].rank());
  const Term norm =
      PNorm(c, x[0], settings.Get<double>("ord"), axes, settings.Get<bool>("keepdims"));
  return {c.Convert(norm, ComponentType(FloatFor(x[0].dtype())))};
}

Term OfMatrix(Composer& c, const Term& a, std::string_view order) {
  if (order == "fro") return PNorm(c, a, 2, {a.rank() - 2, a.rank() - 1}, false);
  const bool least = order.starts_with('-');
  const std::string_view size = order.substr(least ? 1 : 0);
  if (size != "1" && size != "2" && size != "inf" && order != "nuc") {
    c.Fail(
        InvalidArgument("ord must be fro, nuc, 1, 2, inf, -1, -2 or -inf, got %s", Quoted(order)));
  }
  const Term parts = size == "1" || size == "inf"
                         ? PNorm(c, a, 1, {a.rank() - (size == "1" ? 2 : 1)}, false)
                         : c("svd", {a}, {{"compute_uv", false}});
  return c.ReduceOr(0, order == "nuc" ? "sum" : least ? "min" : "max", parts, {-1});
}

Terms MatrixNorm(Composer& c, const Terms& x, const Settings& settings) {
  c.RequireRank(x[0], 2);
  if (!c.ok()) return {};
  const Term norm = c.Convert(OfMatrix(c, x[0], settings.Get<std::string>("ord")),
                              ComponentType(FloatFor(x[0].dtype())));
  return {settings.Get<bool>("keepdims") ? c.Expand(c.Expand(norm, -1), -1) : norm};
}

}  // namespace

std::vector<Op> NormOps() {
  return {
      {.info = {"vector_norm",
                "The p-norm, without overflow.",
                {"x"},
                {AxesAttribute(), KeepdimsAttribute(),
                 Neutral(Defaulted("ord", 2.0, "p, which may be 0 or infinite."))}},
       .compose = VectorNorm,
       .fuses = true,
       .family = "reduction"},
      {.info = {"matrix_norm",
                "A norm of each matrix.",
                {"a"},
                {KeepdimsAttribute(),
                 Defaulted("ord", std::string("fro"), "fro, nuc, 1, 2, inf, -1, -2 or -inf.")}},
       .compose = MatrixNorm,
       .fuses = true},
  };
}

}  // namespace tensoryard
