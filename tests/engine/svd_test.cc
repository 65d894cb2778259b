#include <limits>

#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

Array Adjoint(const Array& stack) {
  return Mapped(Transposed(stack), [](Number value) { return std::conj(value); });
}

// A stack of matrices of `shape` with `diagonal(matrix, i)` on their diagonals.
template <typename Diagonal>
Array Diagonals(DType dtype, const Shape& shape, Diagonal diagonal) {
  Array result = {.type = {.dtype = dtype, .shape = shape}};
  const std::int64_t each = shape[shape.size() - 2] * shape.back();
  ForEachIndex(shape, [&](const Shape& index) {
    const std::int64_t matrix = std::ssize(result.values) / each;
    result.values.push_back(index.back() == index[index.size() - 2] ? diagonal(matrix, index.back())
                                                                    : 0);
  });
  return result;
}

// Orthonormal factors that multiply back to `a`, with s sorted, are an SVD by definition. The bound
// is LAPACK's own test: a small multiple of the size times epsilon.
void ExpectSvdOf(Array a, const std::vector<Array>& factors) {
  const auto& [u, s, vh] = std::tie(factors[0], factors[1], factors[2]);
  const DType dtype = u.type.dtype;
  const std::int64_t size = std::max(a.type.shape[a.type.rank() - 2], a.type.shape.back());
  const Real bound = 4 * Epsilon(dtype) * std::sqrt(static_cast<Real>(size) + 16);
  for (const Array& gram : {Product(Adjoint(u), u), Product(vh, Adjoint(vh))}) {
    EXPECT_TRUE(Within(bound, gram,
                       Diagonals(dtype, gram.type.shape, [](auto, auto) { return Number(1); })));
  }
  const std::int64_t k = s.type.shape.back();
  Real largest = 0;
  for (std::int64_t i = 0; i < std::ssize(s.values); ++i) {
    largest = std::max(largest, s.values[i].real());
    EXPECT_GE(s.values[i].real(), (i + 1) % k == 0 ? 0 : s.values[i + 1].real());
  }
  Shape middle = u.type.shape;
  middle[middle.size() - 2] = middle.back();
  middle.back() = vh.type.shape[middle.size() - 2];
  const Array sigma =
      Diagonals(dtype, middle, [&](auto matrix, auto i) { return s.values[(matrix * k) + i]; });
  a.type.dtype = dtype;
  EXPECT_TRUE(Within(bound * largest, Product(Product(u, sigma), vh), a));
}

TEST_P(Parity, SvdOfEveryAspect) {
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    for (const Shape& shape :
         {Shape{1, 1}, Shape{7, 1}, Shape{1, 7}, Shape{12, 12}, Shape{40, 27}, Shape{5, 45},
          Shape{2, 3, 6, 4}, Shape{70, 3, 5}, Shape{0, 2}, Shape{3, 0}, Shape{0, 2, 2}}) {
      const Array a = Random(dtype, shape);
      SCOPED_TRACE(absl::StrCat(a.type));
      const std::vector<Array> thin = Ok(TryCall("svd", {Put(a)}));
      ExpectSvdOf(a, thin);
      ExpectSvdOf(a, Ok(TryCall("svd", {Put(a, Layout::kColumnMajor)}, {{"full_matrices", true}})));
      EXPECT_TRUE(Within(400 * Epsilon(dtype),
                         Call("svd", {Put(a, Layout::kReversed)}, {{"compute_uv", false}}),
                         thin[1]));
    }
  }
}

TEST_P(Parity, SvdOfEveryDType) {
  for (const DType dtype : kAllDTypes) {
    SCOPED_TRACE(Name(dtype));
    const Array a = Random(dtype, {6, 4});
    ExpectSvdOf(a, Ok(TryCall("svd", {Put(a, Layout::kPadded)})));
  }
}

TEST_P(Parity, SvdOnSeveralThreads) {
  const Array a = Random(DType::kFloat64, {140, 130});
  ExpectSvdOf(a, Ok(TryCall("svd", {Put(a)})));
}

TEST_P(Parity, SvdOfDegenerateMatrices) {
  for (const DType dtype : {DType::kFloat32, DType::kComplex128}) {
    const Array random = Random(dtype, {64, 10});
    const std::vector<Array> cases = {
        Transposed(Mapped(random, [](Number) { return Number(0); })),
        Mapped(random, [](Number) { return Number(1); }),
        Converted(Product(Random(dtype, {64, 2}), Random(dtype, {2, 10})), dtype),
        Mapped(random, [](Number value) { return value * 0x1p100L; }),
        Mapped(random, [](Number value) { return value * 0x1p-100L; }),
    };
    for (const Array& a : cases) {
      SCOPED_TRACE(absl::StrCat(dtype, " case ", &a - cases.data()));
      ExpectSvdOf(a, Ok(TryCall("svd", {Put(a)})));
    }
  }
}

TEST_P(Parity, SvdRefusesNanAndInf) {
  constexpr Real kInf = std::numeric_limits<Real>::infinity();
  constexpr Real kNotFinite = std::numeric_limits<Real>::quiet_NaN();
  const Array with_inf = Reshaped(Vector(DType::kFloat64, {kInf, 1, 1, 1, 1, 1, 1, 1, 1}), {3, 3});
  const Array with_nan = Reshaped(Vector(DType::kFloat32, {kNotFinite, 1}), {1, 2});
  const Array in_imag = Reshaped(Vector(DType::kComplex64, {1, Number(1, -kInf)}), {2, 1});
  for (const bool vectors : {true, false}) {
    for (const auto& [a, word] :
         {std::pair{with_inf, "Inf"}, {with_nan, "NaN"}, {in_imag, "Inf"}}) {
      const auto outcome = TryCall("svd", {Put(a)}, {{"compute_uv", vectors}});
      EXPECT_TRUE(Fails(outcome, absl::StatusCode::kInvalidArgument, word));
      EXPECT_EQ(KindOf(outcome.status()), ErrorKind::kLinearAlgebra);
    }
  }
}

}  // namespace
}  // namespace tensoryard::test
