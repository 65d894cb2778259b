#include <limits>

#include "tests/support/factors.h"
#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

TEST_P(Parity, SvdOfEveryAspect) {
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    for (const Shape& shape : {Shape{1, 1}, Shape{7, 1}, Shape{1, 7}, Shape{12, 12}, Shape{40, 27},
                               Shape{5, 45}, Shape{2, 3, 6, 4}, Shape{70, 3, 5}, Shape{11, 6, 6},
                               Shape{0, 2}, Shape{3, 0}, Shape{0, 2, 2}}) {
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
  for (const auto& [dtype, rows] : {std::pair{DType::kFloat64, 255}, {DType::kFloat32, 131}}) {
    const Array a = Random(dtype, {rows, 130});
    ExpectSvdOf(a, Ok(TryCall("svd", {Put(a)})));
  }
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

TEST_P(Parity, SvdOfTallMatricesGoesThroughQr) {
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    const Array random = Random(dtype, {700, 12});
    // The last column is nearly the first: enough for CholeskyQR2 to matter, to fail its check,
    // and to find no Cholesky factor.
    for (const Real power : {0.0L, 0.3L, 0.5L, 2.0L}) {
      SCOPED_TRACE(absl::StrCat(dtype, " power ", static_cast<double>(power)));
      Array a = random;
      for (std::size_t i = 0; i < a.values.size(); i += 12) {
        a.values[i + 11] = a.values[i] + (a.values[i + 11] * std::pow(Epsilon(dtype), power));
      }
      a = Converted(a, dtype);
      const Layout layout = kAllLayouts[random_() % kAllLayouts.size()];
      const std::vector<Array> factors = Ok(TryCall("svd", {Put(a, layout)}));
      ExpectSvdOf(a, factors);
      EXPECT_TRUE(Within(800 * Epsilon(dtype),
                         Call("svd", {Put(Transposed(a))}, {{"compute_uv", false}}), factors[1]));
    }
  }
}

TEST_P(Parity, SvdThroughATreeOfQrs) {
  const DType dtype = DType::kComplex128;
  const Array a = Converted(Product(Random(dtype, {7001, 3}), Random(dtype, {3, 8})), dtype);
  ExpectSvdOf(a, Ok(TryCall("svd", {Put(a)})));
}

TEST_P(Parity, TruncatedSvdRecoversAMatrixOfItsRank) {
  for (const DType dtype : {DType::kFloat32, DType::kComplex128}) {
    const Array a = Converted(Product(Random(dtype, {90, 3}), Random(dtype, {3, 75})), dtype);
    for (const Layout layout : kAllLayouts) {
      SCOPED_TRACE(absl::StrCat(dtype, " layout ", layout));
      for (const Array& matrix : {a, Transposed(a)}) {
        ExpectSvdOf(matrix,
                    Ok(TryCall("truncated_svd", {Put(matrix, layout)},
                               {{"k", std::int64_t{3}}, {"oversamples", std::int64_t{2}}})));
      }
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
