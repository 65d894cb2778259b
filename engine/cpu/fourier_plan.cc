#include "engine/cpu/fourier_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <list>
#include <numbers>

#include "engine/backend/array_args.h"
#include "engine/backend/thresholds.h"
#include "engine/core/element_cast.h"
#include "engine/core/mutex.h"
#include "engine/core/sizes.h"

namespace tensoryard::cpu {
namespace {

// Exact at the quarter turns.
Complex<double> RootOfUnity(std::int64_t k, std::int64_t n) {
  const std::int64_t quarters = ((4 * k) + (n / 2)) / n;
  const double angle =
      std::numbers::pi / 2 * static_cast<double>((4 * k) - (quarters * n)) / static_cast<double>(n);
  Complex<double> root = {std::cos(angle), -std::sin(angle)};
  for (std::int64_t i = 0; i < quarters; ++i) root = {root.imag, -root.real};
  return root;
}

// Ascending. Any that are above kLargestRadix come last, as their product.
std::vector<std::int64_t> PrimeFactors(std::int64_t n) {
  std::vector<std::int64_t> factors;
  for (std::int64_t factor = 2; factor <= std::min(n, kLargestRadix); ++factor) {
    for (; n % factor == 0; n /= factor) factors.push_back(factor);
  }
  if (n > 1) factors.push_back(n);
  return factors;
}

template <typename Plan>
std::shared_ptr<const Plan> Cached(std::int64_t length) {
  // The largest plan that is kept takes under 3 MiB.
  constexpr std::size_t kMostPlans = 12;
  constexpr std::int64_t kLongestKept = 64 * kMiB;
  using Entry = std::pair<std::int64_t, std::shared_ptr<const Plan>>;
  struct Cache {
    Mutex mutex;
    std::list<Entry> recent ABSL_GUARDED_BY(mutex);
  };
  static auto& cache = *new Cache;
  MutexLock lock(cache.mutex);
  if (const auto found = std::ranges::find(cache.recent, length, &Entry::first);
      found != cache.recent.end()) {
    cache.recent.splice(cache.recent.begin(), cache.recent, found);
    return found->second;
  }
  lock.unlock();
  auto plan = std::make_shared<const Plan>(length);
  lock.lock();
  if (length <= kLongestKept) cache.recent.emplace_front(length, plan);
  if (cache.recent.size() > kMostPlans) cache.recent.pop_back();
  return plan;
}

}  // namespace

bool IsSmooth(std::int64_t length) {
  return length == 1 || PrimeFactors(length).back() <= kLargestRadix;
}

std::int64_t NextFastLength(std::int64_t least) {
  std::int64_t best = 2 * least;
  for (std::int64_t fives = 1; fives < best; fives *= 5) {
    for (std::int64_t odd = fives; odd < best; odd *= 3) {
      // Whole vectors want a factor of 16 each way.
      std::int64_t length = odd * (least > 4096 ? 64 : 1);
      while (length < least) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

RootsOfUnity::RootsOfUnity(std::int64_t n)
    : shift_((std::bit_width(static_cast<std::uint64_t>(n)) + 1) / 2) {
  const std::int64_t step = std::int64_t{1} << shift_;
  for (std::int64_t k = 0; k < n; k += step) coarse_.push_back(RootOfUnity(k, n));
  for (std::int64_t k = 0; k < std::min(step, n); ++k) fine_.push_back(RootOfUnity(k, n));
}

template <typename T>
LanePlan<T>::LanePlan(std::int64_t points) : length(points), roots(points), places(points) {
  int twos = std::countr_zero(static_cast<std::uint64_t>(points));
  for (const std::int64_t factor : PrimeFactors(points >> twos))
    radices.push_back(static_cast<int>(factor));
  for (; twos % 3 != 0 && twos > 1; twos -= 2) radices.push_back(4);
  radices.insert(radices.end(), twos == 1 ? 1 : twos / 3, twos == 1 ? 2 : 8);
  for (std::int64_t k = 0; k < points; ++k) {
    roots[k] = Cast<Complex<T>>(RootOfUnity(k, points));
    std::int64_t digits = k;
    std::int64_t block = points;
    for (const int radix : radices) {
      block /= radix;
      places[k] += static_cast<std::int32_t>(digits % radix * block);
      digits /= radix;
    }
  }
  places.push_back(static_cast<std::int32_t>(points));
}

template <typename T>
SplitPlan<T>::SplitPlan(std::int64_t rows, std::int64_t columns)
    : down(rows), across(columns), roots(rows * columns), twists(2 * kMostLanes * rows) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t lane = 0; lane < std::min(kMostLanes, columns); ++lane) {
      const Complex<double> root = RootOfUnity(row * lane, rows * columns);
      twists[(2 * row * kMostLanes) + lane] = static_cast<T>(root.real);
      twists[(((2 * row) + 1) * kMostLanes) + lane] = static_cast<T>(root.imag);
    }
  }
}

template <typename T>
FourierPlan<T>::FourierPlan(std::int64_t length) {
  if (length <= FourierArgs::kLongestSideBySide) whole.emplace(length);
  if (length <= Threshold(kLargestRadix + 1, 8)) return;
  // The largest factors are dealt out first, each to the side that is shorter so far.
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  const std::vector<std::int64_t> factors = PrimeFactors(length);
  for (std::size_t i = factors.size(); i-- > 0;) (rows < columns ? rows : columns) *= factors[i];
  if (rows > 1) split.emplace(rows, columns);
}

template <typename T>
std::shared_ptr<const FourierPlan<T>> FourierPlan<T>::For(std::int64_t length) {
  return Cached<FourierPlan>(length);
}

template <typename T>
HalvingPlan<T>::HalvingPlan(std::int64_t length) : half(length / 2), roots(length) {
  for (std::int64_t k = 1; k <= std::min(kStretch, half / 2); ++k) {
    const Complex<double> root = RootOfUnity(k, length);
    turns.push_back({static_cast<T>(root.imag), static_cast<T>(-root.real)});
  }
}

template <typename T>
std::shared_ptr<const HalvingPlan<T>> HalvingPlan<T>::For(std::int64_t length) {
  return Cached<HalvingPlan>(length);
}

template struct FourierPlan<float>;
template struct FourierPlan<double>;
template struct HalvingPlan<float>;
template struct HalvingPlan<double>;

}  // namespace tensoryard::cpu
