#pragma once

// The loops of BFloat16Gemm, which run on the calling thread.

#include <cstdint>

#include "engine/core/element.h"

namespace tensoryard::cpu {

// The rows of a left factor, or the columns of a right one. One of the two steps is 1.
struct FactorLines {
  const BFloat16* data;
  std::int64_t count;
  std::int64_t line_step;
  std::int64_t term_step;
};

// Some terms of the sums in one tile of a product.
struct BFloat16Tile {
  // `sums` and `panels` need room for the rows, the columns and the pairs of terms, each rounded up
  // to a multiple of this.
  static constexpr std::int64_t kMultiple = 16;

  FactorLines rows;
  FactorLines columns;
  std::int64_t terms;
  // Whether the terms are added to `sums`, which is otherwise overwritten.
  bool adds;
  float* sums;  // Column-major.
  std::int64_t sums_pitch;
  // Scratch memory, with a word for every two terms of each row and each column.
  std::uint32_t* panels;
};

void MultiplyBFloat16Tile(const BFloat16Tile& tile);

// Whether MultiplyBFloat16Tile has an instruction that makes it quicker than a product in float32.
bool HasQuickPairProducts();

}  // namespace tensoryard::cpu
