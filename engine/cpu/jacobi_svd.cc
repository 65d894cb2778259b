#include "engine/cpu/jacobi_svd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/jacobi_svd.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each column of the work array is one of the matrix above one of V, and both turn together until
// the former are orthogonal. All of it is in double, whatever the dtype.
class Group {
 public:
  using Tag = hn::CappedTag<double, kJacobiGroup>;
  using Mask = hn::Mask<Tag>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(Tag());

  Group(const SvdArgs& args, std::byte* scratch)
      : args_(args),
        height_(args.vectors == SvdVectors::kNone ? args.m : args.m + args.n),
        work_(reinterpret_cast<double*>(scratch)) {
    std::fill_n(work_, height_ * args.n * kLanes, 0);
  }

  // Scales by a power of two, which is exact, so that no square overflows.
  template <typename T>
  void Read(std::int64_t lane, std::int64_t index) {
    const T* a = static_cast<const T*>(args_.a) + (index * args_.m * args_.n);
    double largest = 0;
    for (std::int64_t i = 0; i < args_.m * args_.n; ++i)
      largest = std::max<double>(largest, std::abs(a[i]));
    if (!(largest > 0x1p-900 && largest < 0x1p900)) return;
    scales_[lane] = std::ldexp(1.0, -std::ilogb(largest));
    for (std::int64_t j = 0; j < args_.n; ++j) {
      for (std::int64_t i = 0; i < args_.m; ++i) At(i, j)[lane] = *a++ * scales_[lane];
      if (height_ > args_.m) At(args_.m + j, j)[lane] = 1;
    }
  }

  // Returns a bit for each lane that did not converge.
  std::uint64_t Orthogonalize() {
    constexpr int kMostSweeps = 20;
    const std::int64_t n = args_.n;
    Mask active = hn::FirstN(Tag(), kLanes);
    for (int sweep = 0; sweep < kMostSweeps && !hn::AllFalse(Tag(), active); ++sweep) {
      Mask skewed = hn::MaskFalse(Tag());
      // Pairs with the same sum share no column, so the processor can overlap their long divisions.
      for (std::int64_t sum = 1; sum <= (2 * n) - 3; ++sum) {
        for (std::int64_t p = std::max<std::int64_t>(sum - n + 1, 0); 2 * p < sum; ++p)
          skewed = hn::Or(skewed, Rotate(p, sum - p, active));
      }
      active = skewed;
    }
    return hn::BitsFromMask(Tag(), active);
  }

  // Returns false if a column is too short to have a direction.
  template <typename T>
  bool Write(std::int64_t lane, std::int64_t index) const {
    const std::int64_t m = args_.m;
    const std::int64_t n = args_.n;
    std::array<double, kMostJacobiColumns> norms{};
    for (std::int64_t j = 0; j < n; ++j) {
      for (std::int64_t i = 0; i < m; ++i) norms[j] += At(i, j)[lane] * At(i, j)[lane];
      if (norms[j] < kSmallestSquare) return false;
      norms[j] = std::sqrt(norms[j]);
    }
    std::array<int, kMostJacobiColumns> order{};
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.begin() + n, [&](int a, int b) { return norms[a] > norms[b]; });
    for (std::int64_t k = 0; k < n; ++k) {
      const int j = order[k];
      static_cast<T*>(args_.s)[(index * n) + k] = static_cast<T>(norms[j] / scales_[lane]);
      if (height_ == m) continue;
      T* u = static_cast<T*>(args_.u) + (((index * n) + k) * m);
      T* vt = static_cast<T*>(args_.vt) + (index * n * n) + k;
      for (std::int64_t i = 0; i < m; ++i) u[i] = static_cast<T>(At(i, j)[lane] / norms[j]);
      for (std::int64_t i = 0; i < n; ++i) vt[i * n] = static_cast<T>(At(m + i, j)[lane]);
    }
    return true;
  }

 private:
  // The product of two, times epsilon squared, is still a normal number.
  static constexpr double kSmallestSquare = 0x1p-440;
  static constexpr double kEpsilon = 0x1p-52;

  double* At(std::int64_t row, std::int64_t column) const {
    return work_ + (((column * height_) + row) * kLanes);
  }

  // Makes two columns orthogonal. Returns the lanes where they were further off than rounding is.
  HWY_INLINE Mask Rotate(std::int64_t p, std::int64_t q, Mask active) const {
    const Tag d;
    double* const first = At(0, p);
    double* const second = At(0, q);
    auto pp = hn::Zero(d);
    auto qq = pp;
    auto pq = pp;
    for (std::int64_t i = 0; i < args_.m * kLanes; i += kLanes) {
      const auto x = hn::LoadU(d, first + i);
      const auto y = hn::LoadU(d, second + i);
      pp = hn::MulAdd(x, x, pp);
      qq = hn::MulAdd(y, y, qq);
      pq = hn::MulAdd(x, y, pq);
    }
    const auto skew = pq * pq;
    const auto noise = pp * qq * hn::Set(d, kEpsilon * kEpsilon);
    const Mask turns = hn::And(hn::And(active, hn::Gt(skew, noise)),
                               hn::Ge(hn::Min(pp, qq), hn::Set(d, kSmallestSquare)));
    if (hn::AllFalse(d, turns)) return turns;

    const auto gap = (qq - pp) * hn::Set(d, 0.5);
    const auto root = hn::CopySignToAbs(hn::Sqrt(hn::MulAdd(gap, gap, skew)), gap);
    const auto tangent = hn::IfThenElseZero(turns, pq / (gap + root));
    const auto secant = hn::Sqrt(hn::MulAdd(tangent, tangent, hn::Set(d, 1)));
    // As corrections, so that the many small rotations do not each add a rounding of the cosine.
    const auto sine = tangent / secant;
    const auto half_tangent = tangent / (secant + hn::Set(d, 1));
    for (std::int64_t i = 0; i < height_ * kLanes; i += kLanes) {
      const auto x = hn::LoadU(d, first + i);
      const auto y = hn::LoadU(d, second + i);
      hn::StoreU(hn::NegMulAdd(sine, hn::MulAdd(half_tangent, x, y), x), d, first + i);
      hn::StoreU(hn::MulAdd(sine, hn::NegMulAdd(half_tangent, y, x), y), d, second + i);
    }
    return hn::And(turns, hn::Gt(skew, noise * hn::Set(d, 16)));
  }

  const SvdArgs args_;
  const std::int64_t height_;
  double* const work_;
  std::array<double, kLanes> scales_{};
};

std::uint64_t FactorGroup(const SvdArgs& args, std::int64_t first, std::int64_t count,
                          std::byte* scratch) {
  std::uint64_t done = 0;
  for (std::int64_t start = 0; start < count; start += Group::kLanes) {
    const std::int64_t lanes = std::min(Group::kLanes, count - start);
    Group group(args, scratch);
    for (std::int64_t lane = 0; lane < lanes; ++lane)
      VisitRealFloat(args.dtype, [&]<typename T>(T) { group.Read<T>(lane, first + start + lane); });
    const std::uint64_t diverged = group.Orthogonalize();
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      const auto write = [&]<typename T>(T) { return group.Write<T>(lane, first + start + lane); };
      if ((diverged >> lane & 1) == 0 && VisitRealFloat(args.dtype, write))
        done |= std::uint64_t{1} << (start + lane);
    }
  }
  return done;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(FactorGroup);

std::bitset<kJacobiGroup> JacobiSvds(const SvdArgs& args, std::int64_t first, std::int64_t count,
                                     std::byte* scratch) {
  return HWY_DYNAMIC_DISPATCH(FactorGroup)(args, first, count, scratch);
}

}  // namespace tensoryard::cpu
#endif
