#pragma once

// What the kernels share in which each block takes several small matrices of a stack.

#include <algorithm>

#include "engine/backend/scalar_math.h"
#include "engine/cuda/divisor.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {

// Deals a stack's matrices to blocks.
struct Dealing {
  Dealing(std::int64_t batch, std::int64_t most_that_fit)
      : batch(batch), to_each(static_cast<int>(std::min(batch, most_that_fit))) {}

  std::int64_t blocks() const { return CeilDiv(batch, to_each); }
  TY_HOST_DEVICE std::int64_t FirstOf(std::int64_t block) const { return block * to_each; }
  TY_HOST_DEVICE int CountOf(std::int64_t block) const {
    return static_cast<int>(Least<std::int64_t>(to_each, batch - FirstOf(block)));
  }

  std::int64_t batch;
  int to_each;
};

// The elements of column-major matrices that follow each other.
struct Cells {
  Cells(std::int64_t rows, std::int64_t columns)
      : by_rows(std::max<std::int64_t>(rows, 1)),
        by_columns(std::max<std::int64_t>(columns, 1)),
        in_each(static_cast<int>(rows * columns)) {}

  // A phase that calls `visit(number, matrix, row, column)` for each element of `count` matrices.
  template <typename Visitor>
  TY_HOST_DEVICE void ForEach(int count, Visitor visit) const {
    EachThread([&](int thread) {
      TY_DO_NOT_UNROLL
      for (int i = thread; i < count * in_each; i += kBlockThreads) {
        const int line = i / by_rows;
        const int matrix = line / by_columns;
        visit(i, matrix, i - (line * static_cast<int>(by_rows.value())),
              line - (matrix * static_cast<int>(by_columns.value())));
      }
    });
  }

  Divisor by_rows;
  Divisor by_columns;
  int in_each;
};

// A phase in which one thread takes each of `count` matrices.
template <typename Visitor>
TY_HOST_DEVICE void EachMatrix(int count, Visitor visit) {
  EachThread([&](int thread) {
    if (thread < count) visit(thread);
  });
}

template <typename T>
TY_HOST_DEVICE RealOf<T> SquaredMagnitude(T value) {
  return Cast<RealOf<T>>(Conjugate(value) * value);
}

// The larger magnitude of a number's two parts.
template <typename T>
TY_HOST_DEVICE RealOf<T> LargerPart(T value) {
  const RealOf<T> real = std::fabs(Cast<RealOf<T>>(value));
  const RealOf<T> imaginary = std::fabs(scalar::ImaginaryPart(value));
  return real < imaginary ? imaginary : real;
}

template <typename T>
TY_HOST_DEVICE T TimesReal(T value, RealOf<T> factor) {
  if constexpr (kIsComplex<T>) {
    return scalar::Scaled(value, factor);
  } else {
    return value * factor;
  }
}

}  // namespace tensoryard::cuda
