// What is made of products and factorizations.

#include <algorithm>
#include <limits>

#include "engine/ops/composer.h"
#include "engine/ops/rescaling.h"

namespace tensoryard {
namespace {

Term IdentitiesLike(Composer& c, const Term& a, DType dtype) {
  return c.Broadcast(c("eye", {c.Scalar(1, dtype)}, {{"rows", a.extent(-1)}}), a.shape());
}

Terms MatrixPower(Composer& c, const Terms& a, const Settings& settings) {
  c.RequireSquare(a[0]);
  const auto n = settings.Get<std::int64_t>("n");
  if (n == 0) return {IdentitiesLike(c, a[0], a[0].dtype())};
  Term square = n < 0 ? c("inv", a) : a[0];
  std::optional<Term> result;
  for (std::uint64_t left = n < 0 ? 0 - static_cast<std::uint64_t>(n) : n; left != 0; left >>= 1) {
    if ((left & 1) != 0) result = result ? c("matmul", {*result, square}) : square;
    if (left > 1) square = c("matmul", {square, square});
  }
  return {result.value_or(square)};
}

// A matrix in its working float, times its RescalingFactors.
struct Rescaled {
  Rescaled(Composer& c, const Term& given, DType dtype) : matrix(c.Convert(given, dtype)) {
    if (given.rank() < 2)
      c.Fail(InvalidArgument("needs a matrix or a stack of matrices, got shape %s",
                             FormatShape(given.shape())));
    factor = RescalingFactors(c, matrix);
    if (c.Peek(c("not_equal", {factor, c.Scalar(1, factor.dtype())})).value_or(true))
      matrix = c("multiply", {matrix, factor});
  }

  Term matrix;
  Term factor;
};

// Which singular values count. Without an `rtol`, the cutoff is so many roundings of the largest.
Term Significant(Composer& c, const Term& s, const Term* rtol, double roundings) {
  const double epsilon = s.dtype() == DType::kFloat32 ? std::numeric_limits<float>::epsilon()
                                                      : std::numeric_limits<double>::epsilon();
  const Term share = rtol != nullptr ? c.Expand(c.Convert(*rtol, s.dtype()), -1)
                                     : c.Scalar(epsilon * roundings, s.dtype());
  return c("greater", {s, c("multiply", {c.Slice(s, -1, 0, 1), share})});
}

// The Array API standard's.
double StandardRoundings(const Term& a) {
  return static_cast<double>(std::max(a.extent(-1), a.extent(-2)));
}

Terms MatrixRank(Composer& c, const Terms& a, const Settings& /*settings*/) {
  const Term s =
      c("svd", {Rescaled(c, a[0], WorkingFloat(a[0].dtype())).matrix}, {{"compute_uv", false}});
  return {c.Reduce(
      "sum", Significant(c, s, a.size() > 1 ? &a[1] : nullptr, StandardRoundings(a[0])), {-1})};
}

// a's pseudo-inverse is `left` @ `right`.
struct PseudoInverse {
  PseudoInverse(Composer& c, const Term& a, const Term* rtol, double roundings) {
    const Terms factors = c.All("svd", {a});
    s = factors[1];
    kept = Significant(c, s, rtol, roundings);
    const Term inverses = c("where", {kept, c("reciprocal", {s}), c.Scalar(0, s.dtype())});
    left = c("multiply", {c.Adjoint(factors[2]), c.Expand(inverses, -2)});
    right = c.Adjoint(factors[0]);
  }

  Term s;
  Term kept;
  Term left;
  Term right;
};

Terms Pinv(Composer& c, const Terms& x, const Settings& /*settings*/) {
  const Rescaled a(c, x[0], WorkingFloat(x[0].dtype()));
  const PseudoInverse inverse(c, a.matrix, x.size() > 1 ? &x[1] : nullptr, StandardRoundings(x[0]));
  return {c("matmul", {c("multiply", {inverse.left, a.factor}), inverse.right})};
}

Terms LeastSquares(Composer& c, const Terms& x, const Settings& /*settings*/) {
  const bool is_vector = x[1].rank() == 1;
  const Term sides = is_vector ? c.Expand(x[1], -1) : x[1];
  if (sides.rank() < 2 || sides.extent(-2) != x[0].extent(-2))
    return c.Fail(InvalidArgument("%v and %v differ in their rows", x[0].type, x[1].type));
  const DType dtype = WorkingFloat(Promote(x[0].dtype(), sides.dtype()));
  const Rescaled a(c, x[0], dtype);
  const Rescaled b(c, sides, dtype);
  // More rows tell more about each direction, so they must not raise the cutoff. It stays above
  // what rounding leaves of a singular value that should be zero.
  const auto shorter = static_cast<double>(std::min(x[0].extent(-1), x[0].extent(-2)));
  const double roundings = std::min(StandardRoundings(x[0]), std::max(shorter, 16.0));
  const PseudoInverse inverse(c, a.matrix, x.size() > 2 ? &x[2] : nullptr, roundings);
  const Term scaled = c("matmul", {inverse.left, c("matmul", {inverse.right, b.matrix})});
  const Term misses =
      c("divide", {c("subtract", {c("matmul", {a.matrix, scaled}), b.matrix}), b.factor});
  if (!c.ok()) return {};
  const Term residuals =
      c.Total(misses, {misses.rank() - 2}, false, {Reduction::kSquares, ComponentType(dtype)}, 0);
  const Term solution = c("multiply", {scaled, c("divide", {a.factor, b.factor})});
  return {is_vector ? c.At(solution, -1, 0) : solution, residuals,
          c.Reduce("sum", inverse.kept, {-1}), c("divide", {inverse.s, c.At(a.factor, -1, 0)})};
}

Terms Outer(Composer& c, const Terms& x, const Settings& /*settings*/) {
  c.RequireRank(x[0], 1, 1);
  c.RequireRank(x[1], 1, 1);
  return {c("multiply", {c.Expand(x[0], 1), x[1]})};
}

// Both, with the axis last. It counts from the end, unless they have one rank.
Terms WithAxisLast(Composer& c, const Terms& x, const Settings& settings) {
  std::int64_t axis = settings.Get<std::int64_t>("axis");
  if (axis >= 0) axis = c.Axis(axis, x[0].rank() == x[1].rank() ? x[0].rank() : 0) - x[0].rank();
  Terms moved;
  for (const Term& each : x) moved.push_back(c.MoveAxis(each, c.Axis(axis, each.rank()), -1));
  if (moved[0].extent(-1) != moved[1].extent(-1))
    c.Fail(InvalidArgument("%v and %v differ along axis %d", x[0].type, x[1].type, axis));
  return moved;
}

Terms Vecdot(Composer& c, const Terms& x, const Settings& settings) {
  const Terms lines = WithAxisLast(c, x, settings);
  if (x[0].rank() == 1 && x[1].rank() == 1) return {c("dotc", lines)};
  const Term left = c.Conjugated(lines[0]);
  const DType dtype = Promote(x[0].dtype(), x[1].dtype());
  // A vector with a matrix takes the kernel of gemv, unless a conjugate as large as the work would
  // have to be stored first.
  const bool conjugates_much = IsComplex(x[0].dtype()) && x[0].rank() >= x[1].rank();
  if (x[0].rank() + x[1].rank() <= 3 && !conjugates_much)
    return {left.rank() == 1 ? c("matmul", {lines[1], left}) : c("matmul", {left, lines[1]})};
  if (dtype == DType::kBool) {
    const Term products = c("matmul", {c.Expand(left, -2), c.Expand(lines[1], -1)});
    return {c.At(c.At(products, -1, 0), -1, 0)};
  }
  const auto total = [&](const Term& a, const Term& b, DType total_dtype) {
    const Term products = c("multiply", {a, b});
    return c.Total(products, {products.rank() - 1}, false, {Reduction::kSum, total_dtype}, 0);
  };
  const Term sums =
      total(c.Convert(left, ComputeType(dtype)), c.Convert(lines[1], ComputeType(dtype)), dtype);
  if (IsIntegerOrBool(dtype) || !c.Peek(c("logical_not", {c("isfinite", {sums})})).value_or(false))
    return {sums};
  // Perhaps only a product overflowed, so they are taken again with more range.
  const DType wide = Promote(dtype, DType::kFloat64);
  const Term shrink = c.Scalar(dtype == wide ? 0x1p-600 : 1, DType::kFloat64);
  const Term shrunk = total(c("multiply", {left, shrink}), c("multiply", {lines[1], shrink}), wide);
  const Term again = c.Convert(c("divide", {c("divide", {shrunk, shrink}), shrink}), dtype);
  return {c("where",
            {c("logical_and", {c("isfinite", {again}), c("logical_not", {c("isfinite", {sums})})}),
             again, sums})};
}

Terms Cross(Composer& c, const Terms& x, const Settings& settings) {
  const Terms lines = WithAxisLast(c, x, settings);
  if (lines[0].extent(-1) != 3)
    return c.Fail(InvalidArgument("needs vectors of length 3, got %v", x[0].type));
  const auto term = [&](int i, int j) {
    return c("multiply", {c.At(lines[0], -1, i % 3), c.At(lines[1], -1, j % 3)});
  };
  Terms parts;
  for (int i = 1; i <= 3; ++i) parts.push_back(c("subtract", {term(i, i + 1), term(i + 1, i)}));
  return {c("stack", parts, {{"axis", settings.Get<std::int64_t>("axis")}})};
}

Terms Trace(Composer& c, const Terms& a, const Settings& settings) {
  Attributes summing = {{"axes", IntList{-1}}};
  if (const auto* dtype = settings.Find<std::string>("dtype"))
    summing.emplace_back("dtype", *dtype);
  return {
      c("sum", {c("diagonal", a, {{"offset", settings.Get<std::int64_t>("offset")}})}, summing)};
}

Terms Tensordot(Composer& c, const Terms& x, const Settings& settings) {
  Terms matrices;
  std::array<Shape, 2> summed;
  Shape result;
  for (int side = 0; side < 2; ++side) {
    const Shape axes =
        c.Axes(&settings.Get<IntList>(side == 0 ? "a_axes" : "b_axes"), x[side].rank());
    IntList order;
    Shape kept;
    for (int axis = 0; axis < x[side].rank(); ++axis) {
      if (std::ranges::count(axes, axis) > 0) continue;
      order.push_back(axis);
      kept.push_back(x[side].extent(axis));
    }
    for (const std::int64_t axis : axes) summed[side].push_back(x[side].shape()[axis]);
    order.insert(order.end(), axes.begin(), axes.end());
    matrices.push_back(c.Reshape(c("permute_dims", {x[side]}, {{"axes", order}}),
                                 {ElementCount(kept), ElementCount(summed[side])}));
    result.insert(result.end(), kept.begin(), kept.end());
  }
  if (summed[0] != summed[1])
    return c.Fail(InvalidArgument("the summed axes have the lengths %s and %s",
                                  FormatShape(summed[0]), FormatShape(summed[1])));
  return {c.Reshape(c("matmul", {matrices[0], c.Transposed(matrices[1])}), result)};
}

}  // namespace

std::vector<Op> LinearAlgebraOps() {
  constexpr AttributeType kInts = AttributeType::kIntList;
  return {
      {.info = {"matrix_power",
                "Each matrix to a whole power.",
                {"a"},
                {Required("n", AttributeType::kInt, "May be negative.")}},
       .compose = MatrixPower},
      {.info = {"matrix_rank",
                "How many singular values are above rtol times the largest. By default rtol is the "
                "longer side times epsilon.",
                {"a", "rtol?"}},
       .compose = MatrixRank},
      {.info = {"pinv",
                "The pseudo-inverse, from the singular values that matrix_rank counts.",
                {"a", "rtol?"}},
       .compose = Pinv},
      {.info = {"lstsq", "The shortest x that brings a @ x nearest to b.", {"a", "b", "rtol?"}},
       .compose = LeastSquares,
       .results = {"x", "residuals", "rank", "s"}},
      {.info = {"outer", "The matrix of each x[i] * y[j].", {"x", "y"}},
       .compose = Outer,
       .family = "outer"},
      {.info = {"vecdot",
                "The dot products along an axis, with x conjugated.",
                {"x", "y"},
                {AxisAttribute(-1)}},
       .compose = Vecdot,
       .fuses = true,
       .family = "vecdot"},
      {.info = {"cross", "The cross products along an axis.", {"x", "y"}, {AxisAttribute(-1)}},
       .compose = Cross},
      {.info = {"trace",
                "The sum of each matrix's diagonal.",
                {"a"},
                {Defaulted("offset", std::int64_t{0}, "Above the main one."), DTypeAttribute()}},
       .compose = Trace},
      {.info = {"tensordot",
                "The sums of products over pairs of axes.",
                {"a", "b"},
                {Required("a_axes", kInts, "Those of a."),
                 Required("b_axes", kInts, "Their partners in b.")}},
       .compose = Tensordot},
  };
}

}  // namespace tensoryard
