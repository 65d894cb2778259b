// BLAS's routines under its names. They give new tensors, where BLAS changes its arguments.

#include <cmath>

#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

// As a Python scalar does, alpha keeps the dtype unless it is of a higher kind.
Term Scaled(Composer& c, const Term& x, const Settings& settings) {
  const auto alpha = settings.Get<Complex<double>>("alpha");
  if (alpha == Complex<double>{1, 0}) return x;
  const bool is_whole = alpha.real == std::trunc(alpha.real) && std::abs(alpha.real) < 0x1p53;
  if (alpha.imag == 0 && is_whole && IsIntegerOrBool(x.dtype())) {
    const DType dtype = x.dtype() == DType::kBool ? DType::kInt64 : x.dtype();
    return c("multiply", {x, c.Convert(c.Index(static_cast<std::int64_t>(alpha.real)), dtype)});
  }
  const DType dtype =
      alpha.imag == 0 ? FloatFor(x.dtype()) : Promote(FloatFor(x.dtype()), DType::kComplex64);
  return c("multiply", {x, c.Scalar(alpha, dtype)});
}

void RequireSameShape(Composer& c, const Term& x, const Term& y) {
  if (x.shape() != y.shape())
    c.Fail(InvalidArgument("needs one shape, got %v and %v", x.type, y.type));
}

// BLAS's magnitude of a complex number, which is that of its real part plus that of its imaginary.
Term BlasMagnitudes(Composer& c, const Term& x) {
  if (!IsComplex(x.dtype()))
    return c("abs", {IsSignedInteger(x.dtype()) ? c.Convert(x, DType::kInt64) : x});
  return c("add", {c("abs", {c("real", {x})}), c("abs", {c("imag", {x})})});
}

Terms Scal(Composer& c, const Terms& x, const Settings& settings) {
  return {Scaled(c, x[0], settings)};
}

Terms Axpy(Composer& c, const Terms& x, const Settings& settings) {
  RequireSameShape(c, x[0], x[1]);
  return {c("add", {Scaled(c, x[0], settings), x[1]})};
}

Terms CopyVector(Composer& c, const Terms& x, const Settings& /*settings*/) {
  return {c.Reshape(c.Concat({c.Flat(x[0])}, 0), x[0].shape())};
}

Terms Swap(Composer& c, const Terms& x, const Settings& /*settings*/) {
  RequireSameShape(c, x[0], x[1]);
  return {x[1], x[0]};
}

Terms Asum(Composer& c, const Terms& x, const Settings& /*settings*/) {
  return {c("sum", {BlasMagnitudes(c, x[0])})};
}
Terms Nrm2(Composer& c, const Terms& x, const Settings& /*settings*/) {
  return {c("vector_norm", x)};
}
Terms Iamax(Composer& c, const Terms& x, const Settings& /*settings*/) {
  Term values = x[0];
  if (values.dtype() == DType::kComplex64) values = c.Convert(values, DType::kComplex128);
  Term magnitudes = BlasMagnitudes(c, values);
  // The magnitude of the least int64 fits only without a sign.
  if (IsSignedInteger(values.dtype())) magnitudes = c.Convert(magnitudes, DType::kUint64);
  const Term index = c("argmax", {magnitudes});
  if (x[0].dtype() != DType::kComplex128) return {index};
  // Where the two parts add up to infinity, their halves tell which is largest.
  const auto halved = [&](const char* part) {
    return c("multiply", {c("abs", {c(part, x)}), c.Scalar(0.5, DType::kFloat64)});
  };
  return {c("where", {c("isinf", {c("max", {magnitudes})}),
                      c("argmax", {c("add", {halved("real"), halved("imag")})}), index})};
}
Terms Dotc(Composer& c, const Terms& x, const Settings& /*settings*/) {
  return {c("dot", {c.Conjugated(x[0]), x[1]})};
}

template <bool kConjugates>
Terms Ger(Composer& c, const Terms& x, const Settings& settings) {
  const Term update =
      c("outer", {Scaled(c, x[0], settings), kConjugates ? c.Conjugated(x[1]) : x[1]});
  if (x.size() < 3) return {update};
  RequireSameShape(c, update, x[2]);
  return {c("add", {update, x[2]})};
}

// Which row and column each element of a packed triangle is in. It is packed by columns.
struct Packing {
  Packing(Composer& c, const Term& packed, const Term& x, bool lower) {
    c.RequireRank(x, 1, 1);
    const std::int64_t n = x.extent(0);
    if (n >= kGiB || packed.shape() != Shape{n * (n + 1) / 2}) {
      c.Fail(InvalidArgument("%v is not the packed triangle for a vector of %d", packed.type, n));
    }
    const Term lengths =
        c("arange", {c.Index(lower ? n : 1), c.Index(lower ? -1 : 1)}, {{"count", n}});
    starts = c("cumulative_sum", {lengths}, {{"include_initial", true}});
    const Term positions = c.Range(packed.extent(0));
    columns = c("searchsorted", {c.Slice(starts, 0, 1), positions}, {{"right", true}});
    rows = c("subtract", {positions, c("gather", {starts, columns})});
    if (lower) rows = c("add", {rows, columns});
  }

  Term starts;
  Term rows;
  Term columns;
};

Terms Spr(Composer& c, const Terms& x, const Settings& settings) {
  const Packing packing(c, x[1], x[0], settings.Get<bool>("lower"));
  const Term products = c("multiply", {c("gather", {Scaled(c, x[0], settings), packing.columns}),
                                       c("gather", {x[0], packing.rows})});
  return {c("add", {products, x[1]})};
}

Terms Tpmv(Composer& c, const Terms& x, const Settings& settings) {
  const Packing packing(c, x[0], x[1], settings.Get<bool>("lower"));
  Term values = settings.Get<bool>("conjugate") ? c.Conjugated(x[0]) : x[0];
  if (settings.Get<bool>("unit_diagonal")) {
    values = c("where",
               {c("equal", {packing.rows, packing.columns}), c.Scalar(1, values.dtype()), values});
  }
  if (settings.Get<bool>("trans"))
    return {c("csr_matmul", {values, packing.rows, packing.starts, x[1]})};
  const Term products = c("multiply", {values, c("gather", {x[1], packing.columns})});
  return {c("scatter_add", {products, packing.rows, c.Full(x[1].shape(), 0, products.dtype())})};
}

}  // namespace

std::vector<Op> BlasOps() {
  const AttributeSpec alpha = Defaulted("alpha", Complex<double>{1, 0}, "The factor.");
  const AttributeSpec lower =
      Defaulted("lower", false, "The lower triangle is packed, and not the upper.");
  return {
      {.info = {"scal", "alpha * x.", {"x"}, {alpha}}, .compose = Scal, .fuses = true},
      {.info = {"axpy", "alpha * x + y.", {"x", "y"}, {alpha}}, .compose = Axpy, .fuses = true},
      {.info = {"copy", "A dense copy, which does not keep a view's source in memory.", {"x"}},
       .compose = CopyVector},
      {.info = {"swap", "y and x.", {"x", "y"}}, .compose = Swap, .results = {"x", "y"}},
      {.info = {"asum", "The sum of the magnitudes of the real and imaginary parts.", {"x"}},
       .compose = Asum,
       .fuses = true},
      {.info = {"nrm2", "The Euclidean norm, without overflow.", {"x"}},
       .compose = Nrm2,
       .fuses = true},
      {.info = {"iamax", "The index, from 0, of the largest term of asum.", {"x"}},
       .compose = Iamax,
       .fuses = true},
      {.info = {"dotc", "The dot product of x's conjugate and y.", {"x", "y"}}, .compose = Dotc},
      {.info = {"ger", "alpha * outer(x, y) + a.", {"x", "y", "a?"}, {alpha}},
       .compose = Ger<false>},
      {.info = {"geru", "As ger.", {"x", "y", "a?"}, {alpha}}, .compose = Ger<false>},
      {.info = {"gerc", "As ger, with y conjugated.", {"x", "y", "a?"}, {alpha}},
       .compose = Ger<true>},
      {.info = {"spr",
                "alpha * outer(x, x) + a, for a symmetric a whose triangle is packed by columns.",
                {"x", "packed"},
                {alpha, lower}},
       .compose = Spr,
       .uses_host_ops = true},
      {.info = {"tpmv",
                "A triangular matrix, packed by columns, times x.",
                {"packed", "x"},
                {lower, Defaulted("trans", false, "Use its transpose."),
                 Defaulted("conjugate", false, "Use its conjugate."),
                 Defaulted("unit_diagonal", false, "Take its diagonal as ones.")}},
       .compose = Tpmv,
       .uses_host_ops = true},
  };
}

}  // namespace tensoryard
