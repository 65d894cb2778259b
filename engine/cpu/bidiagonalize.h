#pragma once

// Reduces a real matrix with m >= n to a bidiagonal, giving what LAPACK's gebrd does, in its
// layout.
//
// At each step gebrd reads the rest of the matrix twice, once for each reflector. The second
// reflector is a multiple of a row that the first yields an element at a time, so here both
// products share one pass.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "engine/cpu/bidiagonal_pass.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/lapack.h"

namespace tensoryard::cpu {

template <typename T>
class Bidiagonalizer {
 public:
  struct Results {
    T* diagonal;
    T* above;
    T* tau_q;
    T* tau_p;
  };

  // The largest magnitude in the matrix must lie between this and its inverse.
  static T SafeMinimum() {
    return std::sqrt(std::numeric_limits<T>::min()) / std::numeric_limits<T>::epsilon();
  }

  static std::int64_t WorkLength(std::int64_t m, std::int64_t n, int threads) {
    return (kPendingUpdates * Padded(m)) + ((kPendingUpdates + 2) * Padded(n)) +
           (threads * (Padded(m) + kPendingUpdates));
  }

  Bidiagonalizer(const Team::Token& token, std::int64_t m, std::int64_t n, T* a, T* work)
      : token_(token), m_(m), n_(n), ldl_(Padded(m)), a_(a), left_(work) {}

  // Calls `cancelled` between steps, and stops if it returns true.
  void Run(const Results& results, absl::FunctionRef<bool()> cancelled) {
    const BlasThreads one;
    for (std::int64_t i = 0; i < n_ && !cancelled(); ++i) {
      const std::int64_t slot = 2 * i % kPendingUpdates;
      if (slot == 0) ApplyPending(i);
      results.tau_q[i] = ReflectColumn(i, slot);
      results.diagonal[i] = Column(i)[i];
      results.tau_p[i] = 0;
      if (i + 1 == n_) return;
      SumOverColumns(i, slot, results.tau_q[i]);
      results.tau_p[i] = ReflectRow(i, slot);
      results.above[i] = Column(i + 1)[i];
    }
  }

 private:
  static std::int64_t Padded(std::int64_t length) { return RoundUp(length, 16) + 16; }

  T* Column(std::int64_t j) const { return a_ + (j * m_); }
  T* Left(std::int64_t slot) const { return left_ + (slot * ldl_); }
  T* Right(std::int64_t j) const { return right_ + (j * kPendingUpdates); }
  T* Sums(int member) const { return sums_ + (member * (ldl_ + kPendingUpdates)); }

  // Splits the columns from `from` on among the cores, calls `job(member, first, count)` on each
  // share, and returns the number of shares. The shares change so slowly that each core keeps its
  // own in cache. Each core first stores its part of the last row reflector, in slot `slot - 1`.
  template <typename Job>
  int ShareColumns(std::int64_t i, std::int64_t from, std::int64_t slot, Job job) const {
    const std::int64_t columns = n_ - from;
    const auto members = static_cast<int>(std::clamp<std::int64_t>(
        (m_ - i) * columns / (16 * kKiB), 1, std::min<std::int64_t>(token_.size(), columns)));
    token_.RunTogether(members, [&](int member) {
      const std::int64_t first = from + (columns * member / members);
      const std::int64_t end = from + (columns * (member + 1) / members);
      for (std::int64_t j = std::max(first, i + 1); j < end && slot > 0; ++j)
        Right(j)[slot - 1] = Column(j)[i - 1] = u_[j];
      job(member, first, end - first);
    });
    return members;
  }

  void ApplyPending(std::int64_t i) const {
    ShareColumns(i, i, i == 0 ? 0 : kPendingUpdates, [&](int, auto first, auto count) {
      const BlasThreads one;
      if (i > 0) {
        BlasGemm<T>(m_ - i, count, kPendingUpdates, -1, {left_ + i, ldl_},
                    {Right(first), kPendingUpdates}, 1, Column(first) + i, m_);
      }
      std::fill(Right(first), Right(first + count), T{});
    });
  }

  T ReflectColumn(std::int64_t i, std::int64_t slot) const {
    T* const column = Column(i) + i;
    BlasGemv<T>(m_ - i, slot, -1, {left_ + i, ldl_}, Right(i), 1, column);
    T tau = 0;
    kLarfg<T>(m_ - i, column, column + 1, 1, &tau);
    T* const v = Left(slot);
    std::fill_n(v, i, T{});
    std::copy(column, Column(i) + m_, v + i);
    v[i] = 1;
    return tau;
  }

  // Leaves the row in row_, and its products with the matrix and with `right` in Sums(0).
  void SumOverColumns(std::int64_t i, std::int64_t slot, T tau) const {
    std::array<T, kPendingUpdates> v_times_left{};
    std::array<T, kPendingUpdates> row_of_left{};
    BlasGemv<T>(m_ - i, slot, 1, {left_ + i, ldl_, CblasTrans}, Left(slot) + i, 0,
                v_times_left.data());
    for (std::int64_t k = 0; k < slot; ++k) row_of_left[k] = Left(k)[i];
    const int members = ShareColumns(i, i + 1, slot, [&](int member, auto first, auto count) {
      std::fill(Sums(member), Sums(member + 1), T{});
      RunPass(BidiagonalPass<T>{m_, count, i, slot, Column(first), m_, Right(first), tau,
                                Left(slot), v_times_left.data(), row_of_left.data(), row_ + first,
                                Sums(member), Sums(member) + ldl_});
    });
    for (int member = 1; member < members; ++member)
      std::transform(Sums(0) + i, Sums(1), Sums(member) + i, Sums(0) + i, std::plus());
  }

  T ReflectRow(std::int64_t i, std::int64_t slot) const {
    const std::int64_t next = i + 1;
    std::copy(row_ + next, row_ + n_, u_ + next);
    T tau = 0;
    kLarfg<T>(n_ - next, u_ + next, u_ + next + 1, 1, &tau);
    const T beta = Column(next)[i] = std::exchange(u_[next], 1);

    // x = tau * (a - left * right) * u, where u is (row - beta * e1) / (row[0] - beta).
    T* const x = Left(slot + 1);
    T* const right_u = Sums(0) + ldl_;
    if (tau == 0) {
      std::fill_n(x, m_, T{});
    } else if (std::abs(beta) >= SafeMinimum()) {
      const T scale = tau / (row_[next] - beta);
      for (std::int64_t r = next; r < m_; ++r)
        x[r] = (Sums(0)[r] - (beta * Column(next)[r])) * scale;
      for (std::int64_t k = 0; k <= slot; ++k)
        right_u[k] = (right_u[k] - (beta * Right(next)[k])) * scale;
    } else {
      // The row is so small that the products with it have underflowed, so compute them again.
      BlasGemv<T>(m_ - next, n_ - next, tau, {Column(next) + next, m_}, u_ + next, 0, x + next);
      BlasGemv<T>(slot + 1, n_ - next, tau, {Right(next), kPendingUpdates}, u_ + next, 0, right_u);
    }
    if (tau != 0) BlasGemv<T>(m_ - next, slot + 1, -1, {left_ + next, ldl_}, right_u, 1, x + next);
    Right(next)[slot + 1] = 1;
    return tau;
  }

  const Team::Token& token_;
  const std::int64_t m_;
  const std::int64_t n_;
  const std::int64_t ldl_;
  T* const a_;
  // The matrix stands for a_ - left_ * right_.
  T* const left_;
  T* const right_ = left_ + (kPendingUpdates * ldl_);
  T* const row_ = right_ + (kPendingUpdates * Padded(n_));
  T* const u_ = row_ + Padded(n_);
  T* const sums_ = u_ + Padded(n_);
};

}  // namespace tensoryard::cpu
