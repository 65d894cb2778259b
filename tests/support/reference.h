#pragma once

// Arrays and arithmetic that share no code with the engine's kernels. A long double holds every
// value of every dtype exactly, so each rule here is written as its definition.

#include <complex>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "engine/core/shape.h"

namespace tensoryard::test {

using Real = long double;
using Number = std::complex<Real>;

struct Array {
  TensorType type;
  std::vector<Number> values;  // Row-major.
};

Number ReadElement(DType dtype, const std::byte* from);
// `value` must be one that the dtype holds.
void WriteElement(DType dtype, Number value, std::byte* to);

Number Converted(Number value, DType from, DType to, bool saturate = false);
Array Converted(Array array, DType to, bool saturate = false);

// The largest finite value, and the distance from 1 to the next value; 0 for integers.
Real Largest(DType dtype);
Real Epsilon(DType dtype);

// Small integers, or normal values rounded to the dtype.
Array RandomArray(DType dtype, const Shape& shape, std::mt19937_64& random);

// Of two stacks of matrices with the same leading axes, unrounded. The dtype is that of `a`.
Array Product(const Array& a, const Array& b);
Array Transposed(const Array& stack);
Array Mapped(Array array, Number (*function)(Number));

// Calls `visit(index)` for every position in `shape`, in row-major order.
template <typename Visitor>
void ForEachIndex(const Shape& shape, Visitor visit) {
  Shape index(shape.size(), 0);
  for (std::int64_t left = ElementCount(shape); left > 0; --left) {
    visit(index);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      index[axis] = (index[axis] + 1) % shape[axis];
      if (index[axis] != 0) break;
    }
  }
}

// Missing leading axes, and those of extent 1, broadcast.
Number At(const Array& array, const Shape& index);

}  // namespace tensoryard::test
