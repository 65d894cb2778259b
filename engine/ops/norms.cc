#include <cmath>

#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

Term PNorm(Composer& c, const Term& x, double p, const Shape& axes, bool keepdims) {
  const DType dtype = ComponentType(WorkingFloat(x.dtype()));
  if (p == 0) return c.Convert(c.Reduce("count_nonzero", x, axes, keepdims), dtype);
  Term sizes = c("abs", {c.Convert(x, WorkingFloat(x.dtype()))});
  if (std::isinf(p))
    return c.ReduceOr(p > 0 ? 0 : -p, p > 0 ? "max" : "min", sizes, axes, keepdims);
  if (p == 1) return c.Reduce("sum", sizes, axes, keepdims);
  // Over the term that counts most, so that no power overflows.
  Term scale = c.ReduceOr(1, p > 0 ? "max" : "min", sizes, axes, true);
  scale =
      c("where", {c("logical_and", {scale, c("isfinite", {scale})}), scale, c.Scalar(1, dtype)});
  sizes = c("divide", {sizes, scale});
  sizes = p == 2 ? c("square", {sizes}) : c("pow", {sizes, c.Scalar(p, dtype)});
  const Term total = c.Reduce("sum", sizes, axes, keepdims);
  const Term root = p == 2 ? c("sqrt", {total}) : c("pow", {total, c.Scalar(1 / p, dtype)});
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
                 Defaulted("ord", 2.0, "p, which may be 0 or infinite.")}},
       .compose = VectorNorm},
      {.info = {"matrix_norm",
                "A norm of each matrix.",
                {"a"},
                {KeepdimsAttribute(),
                 Defaulted("ord", std::string("fro"), "fro, nuc, 1, 2, inf, -1, -2 or -inf.")}},
       .compose = MatrixNorm},
  };
}

}  // namespace tensoryard
