#include <limits>

#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

constexpr Real kNotANumber = std::numeric_limits<Real>::quiet_NaN();

Number Magnitude(Number value) { return std::abs(value); }

// `exact` may be missed by a few roundings of the accumulator, relative to the sum of the terms'
// magnitudes in `scale`, and by one rounding to the result's dtype. Integers must be right.
testing::AssertionResult IsRoundedSum(const Array& actual, const Array& exact, const Array& scale) {
  const DType dtype = exact.type.dtype;
  if (IsIntegerOrBool(dtype)) return Identical(actual, Converted(exact, dtype));
  const Real accumulated = 8 * Epsilon(IsNarrowFloat(dtype) ? DType::kFloat32 : dtype);
  return AllMatch(actual, exact, [&](Number got, Number sum, std::size_t i) {
    const Real slack = accumulated * scale.values[i].real();
    if (!IsNarrowFloat(dtype)) return std::abs(got - sum) <= slack;
    return got.real() >= Converted(sum - slack, dtype, dtype).real() &&
           got.real() <= Converted(sum + slack, dtype, dtype).real();
  });
}

testing::AssertionResult IsProduct(const Array& actual, const Array& a, const Array& b,
                                   DType dtype) {
  Array exact = Product(a, b);
  exact.type.dtype = dtype;
  return IsRoundedSum(Reshaped(actual, exact.type.shape), exact,
                      Product(Mapped(a, Magnitude), Mapped(b, Magnitude)));
}

// Sums of float8 would overflow it.
DType ResultFor(DType dtype) {
  return IsNarrowFloat(dtype) && ItemSize(dtype) == 1 ? DType::kFloat32 : dtype;
}

TEST_P(Parity, DotOfEveryDTypeAndLength) {
  for (const DType dtype : kAllDTypes) {
    for (const std::int64_t n : {0, 1, 31, 8191, 8193}) {
      SCOPED_TRACE(absl::StrCat(dtype, " ", n));
      const Array x = Random(dtype, {n});
      const Array y = Random(dtype, {n});
      const Array sum =
          Call("dot", {Put(x, Layout::kPadded), Put(y, Layout::kReversed)}, To(ResultFor(dtype)));
      EXPECT_TRUE(IsProduct(sum, Reshaped(x, {1, n}), Reshaped(y, {n, 1}), ResultFor(dtype)));
    }
  }
}

TEST_P(Parity, DotIsRightAtEveryBoundaryBetweenTasks) {
  for (const DType dtype : {DType::kFloat16, DType::kComplex128}) {
    const Array x = Random(dtype, {(256 * kKiB) + 1});
    const ValuePtr whole = Put(x);
    for (const std::int64_t n :
         {128 * kKiB, (128 * kKiB) + 1, (256 * kKiB) - 1, (256 * kKiB) + 1}) {
      const ValuePtr part =
          Queue(*session_, "slice", {whole}, {{"starts", IntList{0}}, {"stops", IntList{n}}})[0];
      const DType wide = Promote(dtype, DType::kFloat32);
      EXPECT_TRUE(IsProduct(Call("dot", {part, part}, To(wide)), Reshaped(x, {1, n}),
                            Reshaped(x, {n, 1}), wide))
          << n;
    }
  }
}

TEST_P(Parity, LongSumsKeepAccumulating) {
  // One float32 after another, these would be off by a tenth.
  constexpr std::int64_t kCount = 8 * kMiB;
  const auto filled = [&](Real value, IntList shape) {
    const ValuePtr one = Put(Converted(Vector(DType::kFloat64, {value}), DType::kFloat32));
    return Queue(*session_, "broadcast_to", {one}, {{"shape", std::move(shape)}})[0];
  };
  const Real exact = static_cast<Real>(0.1F) * kCount;
  const ValuePtr ones = filled(1, {kCount});
  EXPECT_NEAR(Call("dot", {filled(0.1, {kCount}), ones}).values[0].real(), exact, exact * 1e-5);
  EXPECT_NEAR(Call("gemv", {filled(0.1, {kCount, 2}), ones}, {{"trans", true}}).values[1].real(),
              exact, exact * 1e-5);
}

TEST_P(Parity, GemvOfEveryDTypeAndLayout) {
  for (const DType dtype : kAllDTypes) {
    for (const Shape& shape :
         {Shape{1, 1}, Shape{1, 40}, Shape{40, 1}, Shape{37, 133}, Shape{0, 4}, Shape{4, 0}}) {
      const Array a = Random(dtype, shape);
      const Array x = Random(dtype, {shape[1]});
      for (const Layout layout : kAllLayouts) {
        SCOPED_TRACE(absl::StrCat(a.type, " in layout ", layout));
        const Attributes plain = To(ResultFor(dtype));
        const Array column = Reshaped(x, {shape[1], 1});
        EXPECT_TRUE(IsProduct(Call("gemv", {Put(a, layout), Put(x, layout)}, plain), a, column,
                              ResultFor(dtype)));
        EXPECT_TRUE(IsProduct(
            Call("gemv", {Put(Transposed(a), layout), Put(x)}, {plain[0], {"trans", true}}), a,
            column, ResultFor(dtype)));
      }
    }
  }
}

TEST_P(Parity, GemvOfMixedDTypesAcrossManyTiles) {
  for (const auto& [matrix, vector] : {std::pair{DType::kBFloat16, DType::kFloat32},
                                       {DType::kInt8, DType::kFloat64},
                                       {DType::kFloat32, DType::kComplex64}}) {
    for (const Shape& shape : {Shape{9, 16500}, Shape{4200, 35}}) {
      const Array a = Random(matrix, shape);
      const Array x = Random(vector, {shape[1]});
      for (const Layout layout : {Layout::kDense, Layout::kColumnMajor}) {
        SCOPED_TRACE(absl::StrCat(a.type, " in layout ", layout));
        EXPECT_TRUE(IsProduct(Call("gemv", {Put(a, layout), Put(x)}), a, Reshaped(x, {shape[1], 1}),
                              vector));
      }
    }
  }
}

TEST_P(Parity, SixteenBitProductsOfAlignedLines) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    for (const DType vector : {dtype, DType::kFloat32}) {
      for (const Shape& shape : {Shape{3, 8}, Shape{5, 4096}, Shape{1, 70'008}}) {
        const Array a = Random(dtype, shape);
        const Array x = Random(vector, {shape[1]});
        const Array column = Reshaped(x, {shape[1], 1});
        SCOPED_TRACE(absl::StrCat(a.type, " by ", x.type));
        EXPECT_TRUE(IsProduct(Call("gemv", {Put(a), Put(x)}), a, column, vector));
        if (shape[0] > 1) continue;
        EXPECT_TRUE(
            IsProduct(Call("dot", {Put(Reshaped(a, {shape[1]})), Put(x)}), a, column, vector));
      }
    }
  }
}

TEST_P(Parity, GemvScalesByAlphaAndBeta) {
  for (const DType dtype : {DType::kInt32, DType::kFloat16, DType::kFloat64, DType::kComplex64}) {
    for (const std::int64_t columns : {0, 19}) {
      SCOPED_TRACE(absl::StrCat(dtype, " ", columns));
      const Complex<double> alpha = {-3, IsComplex(dtype) ? 0.5 : 0};
      const Complex<double> beta = {2, IsComplex(dtype) ? -1.0 : 0};
      const Array a = Random(dtype, {6, columns});
      const Array x = Random(dtype, {columns, 1});
      const Array y = Random(dtype, {6});
      Array exact = Reshaped(Product(a, x), {6});
      Array scale = Product(Mapped(a, Magnitude), Mapped(x, Magnitude));
      for (int i = 0; i < 6; ++i) {
        exact.values[i] = (Number(alpha.real, alpha.imag) * exact.values[i]) +
                          (Number(beta.real, beta.imag) * y.values[i]);
        scale.values[i] = 3.0L * (scale.values[i] + std::abs(y.values[i]));
      }
      const Array actual =
          Call("gemv", {Put(a), Put(Reshaped(x, {columns})), Put(y, Layout::kReversed)},
               {{"alpha", alpha}, {"beta", beta}});
      EXPECT_TRUE(IsRoundedSum(actual, exact, scale));
    }
  }
}

TEST_P(Parity, BetaZeroIgnoresYAndZeroFactorsDoNotHideNan) {
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kComplex128}) {
    const ValuePtr identity = Put(Reshaped(Vector(dtype, {1, 0, 0, 1}), {2, 2}));
    const Array x = Vector(dtype, {1, 2});
    EXPECT_TRUE(Within(
        0, Call("gemv", {identity, Put(x), Put(Vector(dtype, {kNotANumber, kNotANumber}))}), x));

    const ValuePtr tainted =
        Put(Reshaped(Vector(dtype, {1, kNotANumber, 0, 1}), {2, 2}), Layout::kColumnMajor);
    EXPECT_TRUE(std::isnan(Call("gemv", {tainted, Put(Vector(dtype, {1, 0}))}).values[0].real()));
    EXPECT_TRUE(std::isnan(Call("gemv", {tainted, Put(x)}, {{"alpha", 0.0}}).values[0].real()));
  }
}

TEST_P(Parity, MixedGemvDoesNotCopyTheMatrix) {
  const ValuePtr matrix =
      Queue(*session_, "convert",
            Queue(*session_, "broadcast_to", {Put(Random(DType::kFloat16, {4096}))},
                  {{"shape", IntList{3072, 4096}}}),
            {{"saturate", true}})[0];
  const ValuePtr x = Put(Random(DType::kFloat32, {4096}));
  Ok(Sync(*session_));
  const Budget& budget = engine_->devices()[0]->budget();
  const std::int64_t before = budget.peak();
  Call("gemv", {matrix, x});
  EXPECT_LT(budget.peak() - before, kMiB);
}

TEST_P(Parity, MatmulOfEveryDTypeAndLayout) {
  for (const DType dtype : kAllDTypes) {
    for (const auto& [m, k, n] :
         {std::array<std::int64_t, 3>{3, 4, 5}, {66, 67, 2}, {1, 9, 4}, {4, 1, 3}, {2, 0, 3}}) {
      const Array a = Random(dtype, {m, k});
      const Array b = Random(dtype, {k, n});
      for (std::size_t i = 0; i < 8; ++i) {
        SCOPED_TRACE(absl::StrCat(a.type, " by ", b.type, " in layouts ", i));
        const Values operands = {Put(a, kAllLayouts[i % 4]),
                                 Put(b, kAllLayouts[(i + (i / 4)) % 4])};
        EXPECT_TRUE(
            IsProduct(Call("matmul", operands, To(ResultFor(dtype))), a, b, ResultFor(dtype)));
      }
    }
  }
}

TEST_P(Parity, MatmulOnSeveralThreads) {
  const Array a = Random(DType::kFloat32, {150, 120});
  const Array b = Random(DType::kFloat32, {120, 131});
  EXPECT_TRUE(
      IsProduct(Call("matmul", {Put(a), Put(b, Layout::kColumnMajor)}), a, b, DType::kFloat32));
}

TEST_P(Parity, MatmulOfALargeMatrixAndAFewVectors) {
  for (const auto& [dtype, width] :
       {std::pair{DType::kFloat32, 3}, {DType::kFloat32, 19}, {DType::kFloat64, 29}}) {
    // Whole numbers, so that the product is exact and that of integers can be the reference.
    const Array large = Random(DType::kInt8, {779, 341});
    const Array narrow = Random(DType::kInt8, {341, width});
    const Array expected =
        Converted(Call("matmul", {Put(large), Put(narrow)}, To(DType::kInt64)), dtype);
    for (const Layout layout : {Layout::kPadded, Layout::kColumnMajor}) {
      const Values operands = {Put(Converted(large, dtype), layout),
                               Put(Converted(narrow, dtype), layout)};
      EXPECT_TRUE(Within(0, Call("matmul", operands), expected));
      const auto flipped = [&](int i) {
        return Queue(*session_, "permute_dims", {operands[i]})[0];
      };
      EXPECT_TRUE(Within(0, Call("matmul", {flipped(1), flipped(0)}), Transposed(expected)));
    }
  }
}

TEST_P(Parity, MatmulBroadcastsStacks) {
  const auto spread = [](const Array& stack, Shape shape) {
    shape.insert(shape.end(), stack.type.shape.end() - 2, stack.type.shape.end());
    Array result = {.type = {.dtype = stack.type.dtype, .shape = shape}};
    ForEachIndex(shape, [&](const Shape& index) { result.values.push_back(At(stack, index)); });
    return result;
  };
  const std::vector<std::array<Shape, 3>> cases = {{{{5, 3, 4}, {5, 4, 2}, {5}}},
                                                   {{{5, 3, 4}, {4, 2}, {5}}},
                                                   {{{3, 4}, {5, 4, 1}, {5}}},
                                                   {{{2, 1, 3, 4}, {3, 4, 2}, {2, 3}}},
                                                   {{{0, 3, 4}, {4, 2}, {0}}}};
  for (const DType dtype : {DType::kInt16, DType::kBFloat16, DType::kComplex128}) {
    for (const auto& [left, right, batch] : cases) {
      const Array a = Random(dtype, left);
      const Array b = Random(dtype, right);
      for (const Layout layout : kAllLayouts) {
        SCOPED_TRACE(absl::StrCat(a.type, " by ", b.type, " in layout ", layout));
        EXPECT_TRUE(IsProduct(Call("matmul", {Put(a, layout), Put(b, layout)}), spread(a, batch),
                              spread(b, batch), dtype));
      }
    }
  }
}

}  // namespace
}  // namespace tensoryard::test
