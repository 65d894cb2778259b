#pragma once

// A product of real matrices that reads its operands where they lie, on the calling thread. BLAS
// first copies both into panels, which takes longer than the arithmetic if either is small.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/backend/kernel_args.h"

namespace tensoryard::cpu {

// c = a * op(b), where `c` is m by n. Each sum is taken in order, so `k` should be a few hundred at
// most.
struct DirectProduct {
  DType dtype;  // float32 or float64.
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  const void* a;
  std::int64_t lda;
  GemmOperand b;
  void* c;
  std::int64_t ldc;
  // Whether the product is added to `c`.
  bool adds = false;
  // Whether only the lower triangle of `c` is needed.
  bool is_lower = false;
  // Memory that the caller will need next, which is prefetched during the product.
  std::array<std::span<const std::byte>, 3> upcoming = {};
};

// How many of the vectors of rows that are left go into the next block of sums. One vector alone
// has too few sums to keep the processor busy, so four go as two and two.
inline std::int64_t VectorsInBlock(std::int64_t left) {
  return left == 4 ? 2 : std::min<std::int64_t>(left, 3);
}

// A product with fewer rows than this leaves lanes idle.
std::int64_t DirectRowsInVector(DType dtype);
void MultiplyDirectly(const DirectProduct& product);

// A small matrix times each of many points, which follow each other with no gaps.
struct PointTransform {
  DType dtype;  // float32 or float64.
  std::int64_t count;
  // The coordinates of a point before and after, each from 2 to 4.
  std::int64_t inputs;
  std::int64_t outputs;
  const void* matrix;  // It has a dense row for each output.
  const void* from;
  void* to;
};

void TransformPoints(const PointTransform& transform);

}  // namespace tensoryard::cpu
