#pragma once

// The one pass over a matrix that each step of Bidiagonalizer makes.

#include <cstdint>

namespace tensoryard::cpu {

// How many rank-one updates are put off before they are applied together. Each step adds two.
inline constexpr std::int64_t kPendingUpdates = 32;

// The matrix stands for a - left * right, where `right` has kPendingUpdates dense rows. For each
// column j, with the reflector I - tau * v * transpose(v):
//
//   y = tau * dot(v, column j), which goes to right[slot, j]
//   row[j] = the column's element in v's leading row, less y
//   a_sum += row[j] * a[:, j], and right_sum += row[j] * right[:, j]
template <typename T>
struct BidiagonalPass {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading_row;  // v is zero above it.
  std::int64_t slot;
  const T* a;
  std::int64_t lda;
  T* right;
  T tau;
  const T* v;
  const T* v_times_left;
  const T* row_of_left;
  T* row;
  T* a_sum;
  T* right_sum;
};

void RunPass(const BidiagonalPass<float>& pass);
void RunPass(const BidiagonalPass<double>& pass);

}  // namespace tensoryard::cpu
