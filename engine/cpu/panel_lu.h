#pragma once

// LU factorization, as by LAPACK's getrf, in panels of columns. Each core updates its own panels,
// and whoever updates the next one goes on to factor it, so that no core waits for a pivot search.

#include <algorithm>

#include "engine/backend/stream.h"
#include "engine/core/status.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/lapack.h"

namespace tensoryard::cpu {

// Factors one square matrix in place.
template <typename T>
class PanelLu {
 public:
  // `a` is dense and n by n.
  PanelLu(Stream& host, std::int64_t n, T* a, lapack_int* pivots)
      : host_(host), n_(n), a_(a), pivots_(pivots) {}

  // Returns false if the matrix is singular.
  absl::StatusOr<bool> Factor() {
    FactorPanel(0);
    for (std::int64_t done = 0; done + kWidth < n_; done += kWidth) {
      // One task takes the next panel. The rest go in shares wide enough to pay for gemm's packing.
      const std::int64_t rest = done + (2 * kWidth);
      const std::int64_t share = std::clamp(RoundUp(CeilDiv(n_ - rest, 5), 16), kWidth, 4 * kWidth);
      const std::int64_t shares = CeilDiv(std::max<std::int64_t>(n_ - rest, 0), share);
      TY_RETURN_IF_ERROR(host_.ForEach(1 + shares, [&](std::int64_t i) {
        const std::int64_t first = i == 0 ? done + kWidth : rest + ((i - 1) * share);
        Update(done, first, std::min(i == 0 ? kWidth : share, n_ - first));
        if (i == 0) FactorPanel(first);
      }));
    }
    TY_RETURN_IF_ERROR(host_.ForEach((n_ - 1) / kWidth, [&](std::int64_t panel) {
      SwapRows((panel + 1) * kWidth, n_, panel * kWidth, kWidth);
    }));
    return is_regular_;
  }

 private:
  static constexpr std::int64_t kWidth = 128;
  static constexpr std::int64_t kFewestRows = 8;

  T* At(std::int64_t row, std::int64_t column) const { return a_ + (column * n_) + row; }

  void FactorPanel(std::int64_t first) {
    const std::int64_t width = std::min(kWidth, n_ - first);
    host_.WithAllCores([&] {
      is_regular_ &= Lapack<T>::kGetrf(LAPACK_COL_MAJOR, n_ - first, width, At(first, first), n_,
                                       pivots_ + first) == 0;
    });
    for (std::int64_t i = first; i < first + width; ++i)
      pivots_[i] += static_cast<lapack_int>(first);
  }

  void SwapRows(std::int64_t top, std::int64_t end, std::int64_t first, std::int64_t count) const {
    for (std::int64_t j = first; j < first + count; ++j) {
      for (std::int64_t i = top; i < end; ++i) std::swap(*At(i, j), *At(pivots_[i] - 1, j));
    }
  }

  // Applies the panel that starts at `done` to `count` columns.
  void Update(std::int64_t done, std::int64_t first, std::int64_t count) const {
    const std::int64_t below = done + kWidth;
    SwapRows(done, below, first, count);
    host_.WithAllCores([&] {
      Substitute(done, kWidth, first, count);
      BlasGemm<T>(n_ - below, count, kWidth, -1, {At(below, done), n_}, {At(done, first), n_}, 1,
                  At(below, first), n_);
    });
  }

  // Solves with the panel's unit lower triangle by halves. That leaves most of the work to gemm,
  // which is several times as fast as trsm.
  void Substitute(std::int64_t top, std::int64_t rows, std::int64_t first,
                  std::int64_t count) const {
    if (const std::int64_t half = rows / 2; rows > kFewestRows) {
      Substitute(top, half, first, count);
      BlasGemm<T>(half, count, half, -1, {At(top + half, top), n_}, {At(top, first), n_}, 1,
                  At(top + half, first), n_);
      return Substitute(top + half, half, first, count);
    }
    for (std::int64_t j = first; j < first + count; ++j) {
      T* const x = At(top, j);
#pragma GCC unroll 8
      for (std::int64_t i = 1; i < kFewestRows; ++i) {
        T rest = x[i];
#pragma GCC unroll 8
        for (std::int64_t k = 0; k < i; ++k) rest = rest - (*At(top + i, top + k) * x[k]);
        x[i] = rest;
      }
    }
  }

  Stream& host_;
  const std::int64_t n_;
  T* const a_;
  lapack_int* const pivots_;
  bool is_regular_ = true;
};

}  // namespace tensoryard::cpu
