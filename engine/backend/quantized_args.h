#pragma once

// The arguments of the kernels for quantized matrices. The rules at the top of kernel_args.h hold
// here too, and no extent is zero. quantized_blocks.h says what the bytes mean.

#include <cstddef>
#include <cstdint>

#include "engine/core/dtype.h"

namespace tensoryard {

// Each row is cut into groups of `group` columns, of which the last may be shorter. Each group is
// one block of bytes, and the blocks are dense and in row-major order. They are aligned to 8 bytes.
struct QuantizedMatrix {
  int bits;  // 8 or 4.
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t group;
  std::byte* blocks = nullptr;
};

// out[v][row] is the dot product of vector v and that row, for each of `count` dense vectors.
struct QuantizedProductArgs {
  QuantizedMatrix a;
  DType dtype;  // The dtype of `x` and `out`: float32 or float64.
  std::int64_t count;
  // A vector has an element for each code of a row's blocks, and zeros where those are padding.
  const void* x = nullptr;
  void* out = nullptr;
};

}  // namespace tensoryard
