#include "engine/cpu/bidiagonal_pass.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/bidiagonal_pass.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kTogether = 4;

template <typename T>
using Four = std::array<T, kTogether>;

// Gives the dots of v with `next`, while it adds `last`, which is still in cache, to a_sum.
template <typename T>
HWY_INLINE Four<T> DotsAndSum(const BidiagonalPass<T>& pass, const Four<const T*> next,
                              const Four<const T*> last, const Four<T> weights) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const T* const v = pass.v;
  T* const a_sum = pass.a_sum;
  const std::int64_t rows = pass.rows;
  hn::Vec<decltype(d)> dots[kTogether] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  const auto step = [&](auto load, auto store) HWY_ATTR {
    const auto part = load(v);
    auto sum = load(a_sum);
    for (int k = 0; k < kTogether; ++k) {
      dots[k] = hn::MulAdd(load(next[k]), part, dots[k]);
      sum = hn::MulAdd(load(last[k]), hn::Set(d, weights[k]), sum);
    }
    store(sum);
  };
  // From a multiple of the vector's length, which is aligned if the columns are.
  std::int64_t i = pass.leading_row / lanes * lanes;
  for (; i + lanes <= rows; i += lanes) {
    step([&](const T* from) HWY_ATTR { return hn::LoadU(d, from + i); },
         [&](auto sum) HWY_ATTR { hn::StoreU(sum, d, a_sum + i); });
  }
  if (i < rows) {
    step([&](const T* from) HWY_ATTR { return hn::LoadN(d, from + i, rows - i); },
         [&](auto sum) HWY_ATTR { hn::StoreN(sum, d, a_sum + i, rows - i); });
  }
  Four<T> result;
  for (int k = 0; k < kTogether; ++k) result[k] = hn::ReduceSum(d, dots[k]);
  return result;
}

// All that is not in `a` itself. Returns row[j].
template <typename T>
HWY_INLINE T FinishColumn(const BidiagonalPass<T>& pass, std::int64_t j, T dot) {
  const hn::ScalableTag<T> d;
  T* const right = pass.right + (j * kPendingUpdates);
  auto from_dot = hn::Zero(d);
  auto from_row = hn::Zero(d);
  for (std::size_t k = 0; k < kPendingUpdates; k += hn::Lanes(d)) {
    from_dot = hn::MulAdd(hn::LoadU(d, right + k), hn::LoadU(d, pass.v_times_left + k), from_dot);
    from_row = hn::MulAdd(hn::LoadU(d, right + k), hn::LoadU(d, pass.row_of_left + k), from_row);
  }
  right[pass.slot] = pass.tau * (dot - hn::ReduceSum(d, from_dot));
  const T element =
      pass.a[(j * pass.lda) + pass.leading_row] - hn::ReduceSum(d, from_row) - right[pass.slot];
  for (std::int64_t k = 0; k < kPendingUpdates; ++k) pass.right_sum[k] += element * right[k];
  return pass.row[j] = element;
}

template <typename T>
void RunAs(const BidiagonalPass<T>& pass) {
  // Every other step goes backwards, and so starts with what the one before left in cache.
  const auto column = [&](std::int64_t nth) {
    nth = std::min(nth, pass.columns - 1);
    return pass.leading_row % 2 == 0 ? nth : pass.columns - 1 - nth;
  };
  Four<const T*> last = {pass.v, pass.v, pass.v, pass.v};
  Four<T> weights{};
  for (std::int64_t first = 0; first < pass.columns + kTogether; first += kTogether) {
    Four<const T*> next;
    for (int k = 0; k < kTogether; ++k) next[k] = pass.a + (column(first + k) * pass.lda);
    const Four<T> dots = DotsAndSum(pass, next, last, weights);
    for (int k = 0; k < kTogether; ++k)
      weights[k] = first + k < pass.columns ? FinishColumn(pass, column(first + k), dots[k]) : 0;
    last = next;
  }
}

void PassOfFloats(const BidiagonalPass<float>& pass) { RunAs(pass); }
void PassOfDoubles(const BidiagonalPass<double>& pass) { RunAs(pass); }

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(PassOfFloats);
HWY_EXPORT(PassOfDoubles);

void RunPass(const BidiagonalPass<float>& pass) { HWY_DYNAMIC_DISPATCH(PassOfFloats)(pass); }
void RunPass(const BidiagonalPass<double>& pass) { HWY_DYNAMIC_DISPATCH(PassOfDoubles)(pass); }

}  // namespace tensoryard::cpu
#endif
