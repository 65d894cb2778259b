#pragma once

// Short sums of products on the calling thread, from which dot and gemv are built.

#include <cstdint>

#include "engine/core/dtype.h"

namespace tensoryard::cpu {

// Multiplies one tile of a matrix by a vector. The lines of `a` are `lda` apart. `x` and `out` have
// the accumulator's dtype, and `out` is overwritten.
using TileProduct = void (*)(std::int64_t outputs, std::int64_t depth, const void* a,
                             std::int64_t lda, const void* x, void* out);

// Like TileProduct, for `count` vectors, two or more, whose results go one after another in `out`.
// Each result is bit for bit what TileProduct gives.
using TileProducts = void (*)(std::int64_t outputs, std::int64_t depth, const void* a,
                              std::int64_t lda, const void* const* x, std::int64_t count,
                              void* out);

// The most bytes that all the results of `several_across_lines` may take. They then stay in L2, and
// the matrix's lines are still long enough for memory to be read at full speed.
inline constexpr std::int64_t kMostBytesAcrossLines = 128 << 10;

// The product loops for one input dtype.
struct ProductTiles {
  // *out = sum of x[k] * y[k], where both have the input dtype.
  void (*dot)(std::int64_t depth, const void* x, const void* y, void* out);
  // out[i] = sum of a[i * lda + k] * x[k]
  TileProduct along_lines;
  // out[i] = sum of a[k * lda + i] * x[k]
  TileProduct across_lines;
  // These two are null except for real floats.
  TileProducts several_along_lines = nullptr;
  TileProducts several_across_lines = nullptr;
  // Like `dot`, with `x` conjugated. It is null except for complex numbers.
  void (*conjugated_dot)(std::int64_t depth, const void* x, const void* y, void* out) = nullptr;
};

// Whether there are tiles that read `input` as it is. If not, convert it to the accumulator first.
constexpr bool ReadsDirectly(DType accumulator, DType input) {
  return input == accumulator || (accumulator == DType::kFloat32 &&
                                  (input == DType::kFloat16 || input == DType::kBFloat16));
}

// `input` is an accumulator dtype, float16 or bfloat16.
ProductTiles TilesFor(DType input);

}  // namespace tensoryard::cpu
