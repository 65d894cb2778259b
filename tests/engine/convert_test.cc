#include <cstring>
#include <limits>

#include "tests/support/rig.h"

namespace tensoryard::test {
namespace {

// Values at and beside every dtype's limits and rounding ties, as near as `dtype` can come.
Array EdgeValues(DType dtype, std::mt19937_64& random) {
  std::vector<Real> edges = {0,
                             0.5,
                             1.5,
                             464,
                             61440,
                             65520,
                             std::numeric_limits<Real>::infinity(),
                             std::numeric_limits<Real>::quiet_NaN()};
  for (const DType other : kAllDTypes) {
    edges.insert(edges.end(), {Largest(other), Largest(other) + 1, Largest(other) + 2});
    for (const int exponent : {-149, -134, -127, -25, -17, -14, -10, -6, 0, 12, 30, 60}) {
      edges.push_back(std::ldexp(1 + (Epsilon(other) / 2), exponent));
      edges.push_back(std::ldexp(1 + (Epsilon(other) * 3 / 2), exponent));
    }
  }
  std::vector<Number> values;
  for (const Real edge : edges) {
    const Real step = IsIntegerOrBool(dtype) ? 1 : edge * Epsilon(dtype);
    for (const Real near : {edge - step, edge, edge + step}) {
      values.push_back(Converted({near, -near}, DType::kComplex128, dtype));
      values.push_back(Converted({-near, 0}, DType::kComplex128, dtype));
    }
  }
  for (int i = 0; i < 301; ++i) {
    const std::array<std::uint64_t, 2> bits = {random(), random()};
    values.push_back(ReadElement(dtype, reinterpret_cast<const std::byte*>(bits.data())));
  }
  return Vector(dtype, values);
}

TEST_P(Parity, ConvertsBetweenEveryPairOfDTypes) {
  for (const DType from : kAllDTypes) {
    const Array input = EdgeValues(from, random_);
    const ValuePtr value = Put(input);
    for (const DType to : kAllDTypes) {
      for (const bool saturate : {false, true}) {
        SCOPED_TRACE(absl::StrCat(from, " to ", to, saturate ? ", saturating" : ""));
        const auto result = TryCall("convert", {value}, {To(to)[0], {"saturate", saturate}});
        if (IsComplex(from) && !IsComplex(to) && to != DType::kBool) {
          EXPECT_TRUE(Fails(result, absl::StatusCode::kInvalidArgument, "imaginary"));
        } else {
          EXPECT_TRUE(Identical(Ok(result)[0], Converted(input, to, saturate)));
        }
      }
    }
  }
}

TEST_P(Parity, WidensAndNarrowsEveryNarrowFloat) {
  for (const DType dtype :
       {DType::kFloat8E4M3, DType::kFloat8E5M2, DType::kFloat16, DType::kBFloat16}) {
    SCOPED_TRACE(Name(dtype));
    std::vector<Number> all;
    std::vector<Number> ties;
    for (std::uint32_t code = 0; code < 1U << (8 * ItemSize(dtype)); ++code) {
      all.push_back(ReadElement(dtype, reinterpret_cast<const std::byte*>(&code)));
      const Real tie = code == 0 ? 0 : (all[code].real() + all[code - 1].real()) / 2;
      ties.push_back(Converted(tie, DType::kFloat64, DType::kFloat32));
    }
    EXPECT_TRUE(Identical(Call("convert", {Put(Vector(dtype, all))}, To(DType::kFloat32)),
                          Vector(DType::kFloat32, all)));
    const Array between = Vector(DType::kFloat32, ties);
    EXPECT_TRUE(Identical(Call("convert", {Put(between)}, To(dtype)), Converted(between, dtype)));
  }
}

TEST_P(Parity, ConvertsAnyLayout) {
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{1031}, Shape{5, 7, 33}}) {
    const Array input = Random(DType::kFloat32, shape);
    for (const Layout layout : kAllLayouts) {
      EXPECT_TRUE(Identical(Call("convert", {Put(input, layout)}, To(DType::kFloat16)),
                            Converted(input, DType::kFloat16)));
    }
  }
}

TEST_P(Parity, ConvertsAnOutputLargerThanTheCache) {
  const Array input = Random(DType::kInt16, {(kMiB / 2) + 77});
  EXPECT_TRUE(Identical(Call("convert", {Put(input)}, To(DType::kComplex128)),
                        Converted(input, DType::kComplex128)));
}

TEST_P(Parity, TakesAnyNonzeroByteAsTrue) {
  const ValuePtr flags =
      session_->Write({.dtype = DType::kBool, .shape = {3}}, placement_, {0, 2, -1});
  EXPECT_TRUE(
      Identical(Call("convert", {flags}, To(DType::kFloat16)), Vector(DType::kFloat16, {0, 1, 1})));
  EXPECT_TRUE(Identical(Call("dot", {flags, flags}, To(DType::kInt8)),
                        Reshaped(Vector(DType::kInt8, {2}), {})));
}

TEST_P(Parity, AddsAndSubtractsWithBroadcasting) {
  const std::vector<std::array<Shape, 3>> cases = {{{{}, {}, {}}},
                                                   {{{1029}, {1029}, {1029}}},
                                                   {{{7, 1}, {1, 5}, {7, 5}}},
                                                   {{{3, 2, 9}, {}, {3, 2, 9}}},
                                                   {{{0, 5}, {5}, {0, 5}}}};
  for (const DType dtype : kAllDTypes) {
    for (const auto& [left, right, shape] : cases) {
      const Array a = Random(dtype, left);
      const Array b = Random(dtype, right);
      for (const Real sign : {1.0L, -1.0L}) {
        if (sign < 0 && dtype == DType::kBool) continue;
        SCOPED_TRACE(absl::StrCat(a.type, sign < 0 ? " - " : " + ", b.type));
        Array expected = {.type = {.dtype = dtype, .shape = shape}};
        ForEachIndex(shape, [&](const Shape& index) {
          expected.values.push_back(Converted(At(a, index) + (sign * At(b, index)), dtype, dtype));
        });
        // A long double sum of doubles may itself have been rounded.
        const Real bound = ComponentType(dtype) == DType::kFloat64 ? 8 * Epsilon(dtype) : 0;
        EXPECT_TRUE(Within(bound,
                           Call(sign < 0 ? "subtract" : "add", {Put(a), Put(b, Layout::kReversed)}),
                           expected));
      }
    }
  }
}

TEST_P(Parity, MultipliesWithBroadcasting) {
  for (const DType dtype : kAllDTypes) {
    const Array a = Random(dtype, {3, 1});
    const Array b = Random(dtype, {1, 133});
    const Array expected = Converted(Product(a, b), dtype);
    // A complex product rounds each of its terms.
    const bool is_exact = ComponentType(dtype) != DType::kFloat64 && !IsComplex(dtype);
    const Array actual = Call("multiply", {Put(a), Put(b)});
    EXPECT_TRUE(is_exact ? Identical(actual, expected)
                         : Within(16 * Epsilon(dtype), actual, expected))
        << Name(dtype);
  }
}

}  // namespace
}  // namespace tensoryard::test
