#pragma once

// Checks of factorizations, by their definitions.

#include "tests/support/assertions.h"

namespace tensoryard::test {

inline Array Adjoint(const Array& stack) {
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
inline void ExpectSvdOf(Array a, const std::vector<Array>& factors) {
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

}  // namespace tensoryard::test
