#include "engine/cpu/fourier_loops.h"
#include "engine/core/sizes.h"

#include <algorithm>
#include <numbers>

#include "engine/core/element_cast.h"
#include "engine/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/fourier_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
class LaneFourier {
 public:
  static void Transform(const LaneJob<T>& job, std::int64_t first, std::int64_t count,
                        std::byte* scratch) {
    auto* const points = reinterpret_cast<Point*>(scratch);
    for (std::int64_t line = first; line < first + count; line += kLanes) {
      const std::int64_t lanes = std::min(kLanes, first + count - line);
      Load(job, line, lanes, job.plan->length, points);
      Decimate(*job.plan, 0, job.plan->length, points);
      Store(job, line, lanes, job.plan->length, points);
    }
  }

  static void TransformReal(const RealLaneJob<T>& job, std::int64_t first, std::int64_t count,
                            std::byte* scratch) {
    const bool is_even = job.halving.plan != nullptr;
    const auto transform = job.args->spectrum == Spectrum::kToHalf
                               ? (is_even ? EvenToHalf : OddToHalf)
                               : (is_even ? EvenFromHalf : OddFromHalf);
    for (std::int64_t line = first; line < first + count; line += kLanes)
      transform(job, line, std::min(kLanes, first + count - line),
                reinterpret_cast<Point*>(scratch));
  }

  static void MixHalves(const HalvingJob<T>& job, std::int64_t first, std::int64_t count,
                        const Complex<T>* from, Complex<T>* to) {
    const D d;
    const Mixer mixer(job);
    const Point base = Spread(Cast<Complex<T>>(job.plan->roots[first]));
    const std::int64_t half = job.plan->half;
    const Complex<T>* const turns = job.plan->turns.data();
    const auto mix = [&](std::int64_t i,
                         std::int64_t lanes) HWY_ATTR __attribute__((always_inline)) {
      const std::int64_t low = first + 1 + i;
      const std::int64_t high = half - low - lanes + 1;
      const auto mirror =
          hn::IndicesFromVec(d, hn::And(hn::Set(Signed(), lanes - 1) - hn::Iota(Signed(), 0),
                                        hn::Set(Signed(), kLanes - 1)));
      const auto mirrored = [&](Point z) HWY_ATTR {
        return Point{hn::TableLookupLanes(z.real, mirror), hn::TableLookupLanes(z.imag, mirror)};
      };
      Point a = LoadPairs(d, from + low, lanes);
      Point b = mirrored(LoadPairs(d, from + high, lanes));
      mixer.Mix(a, b, Times(LoadPairs(d, turns + i, lanes), base));
      StorePairs(d, a, to + low, lanes);
      StorePairs(d, mirrored(b), to + high, lanes);
    };
    std::int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) mix(i, kLanes);
    if (i < count) mix(i, count - i);
  }

 private:
  using D = hn::ScalableTag<T>;
  using Signed = hn::RebindToSigned<D>;
  using V = hn::Vec<D>;
  using Point = Pair<V>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());
  // Strided lines defeat the processor's own prefetching.
  static constexpr std::int64_t kPointsAhead = 12;

  static HWY_INLINE Point Spread(Complex<T> z) {
    return {hn::Set(D(), z.real), hn::Set(D(), z.imag)};
  }
  static HWY_INLINE Point Times(Point a, Point b) {
    return {hn::MulSub(a.real, b.real, a.imag * b.imag),
            hn::MulAdd(a.real, b.imag, a.imag * b.real)};
  }
  // a - i b, and a + i b.
  static HWY_INLINE Point MinusI(Point a, Point b) { return {a.real + b.imag, a.imag - b.real}; }
  static HWY_INLINE Point PlusI(Point a, Point b) { return {a.real - b.imag, a.imag + b.real}; }

  // Combines points k and half - k, as a HalvingJob says.
  class Mixer {
   public:
    explicit HWY_INLINE Mixer(const HalvingJob<T>& job)
        : scale_(Spread({job.scale, job.conjugates_input ? -job.scale : job.scale})),
          sign_(hn::Set(D(), job.conjugates_turns ? -1 : 1)) {}

    // `low` and `high` may be the same point.
    HWY_INLINE void Mix(Point& low, Point& high, Point turn) const {
      const Point a = {low.real * scale_.real, low.imag * scale_.imag};
      const Point b = {high.real * scale_.real, hn::Neg(high.imag * scale_.imag)};
      const Point even = a + b;
      const Point odd = Times(a - b, {turn.real, turn.imag * sign_});
      low = even + odd;
      high = {even.real - odd.real, odd.imag - even.imag};
    }

   private:
    Point scale_;
    V sign_;
  };

  // The job for a real transform's sides that are complex, or that are taken as pairs.
  static HWY_INLINE LaneJob<T> ComplexSides(const RealLaneJob<T>& job, bool inverse, double scale) {
    const FourierArgs& args = *job.args;
    const std::int64_t half = args.length / 2;
    const bool to_half = args.spectrum == Spectrum::kToHalf;
    return {job.plan,
            {static_cast<const Complex<T>*>(args.in), 1, to_half ? half : half + 1},
            {static_cast<Complex<T>*>(args.out), 1, to_half ? half + 1 : half},
            inverse,
            static_cast<T>(scale)};
  }

  static void EvenToHalf(const RealLaneJob<T>& job, std::int64_t line, std::int64_t lanes,
                         Point* points) {
    const LaneJob<T> sides = ComplexSides(job, false, job.args->scale);
    const std::int64_t half = job.plan->length;
    Load(sides, line, lanes, half, points);
    Decimate(*job.plan, 0, half, points);
    const auto [even, odd] = points[0];
    points[0] = {even + odd, hn::Zero(D())};
    points[half] = {even - odd, hn::Zero(D())};
    const Mixer mixer(job.halving);
    const std::int32_t* const places = job.plan->places.data();
    const Complex<T>* const turns = job.halving.plan->turns.data();
    for (std::int64_t k = 1; k <= half / 2; ++k)
      mixer.Mix(points[places[k]], points[places[half - k]], Spread(turns[k - 1]));
    Store(sides, line, lanes, half + 1, points);
  }

  static void EvenFromHalf(const RealLaneJob<T>& job, std::int64_t line, std::int64_t lanes,
                           Point* points) {
    const std::int64_t half = job.plan->length;
    Load(ComplexSides(job, false, 1), line, lanes, half + 1, points);
    const V lowest = points[0].real * hn::Set(D(), job.halving.scale);
    const V highest = points[half].real * hn::Set(D(), job.halving.scale);
    // The transform that follows is an inverse one, so its input is conjugated.
    points[0] = {lowest + highest, hn::Neg(lowest - highest)};
    const Mixer mixer(job.halving);
    const Complex<T>* const turns = job.halving.plan->turns.data();
    for (std::int64_t k = 1; k <= half / 2; ++k) {
      Point low = points[k];
      Point high = points[half - k];
      mixer.Mix(low, high, Spread(turns[k - 1]));
      points[k] = {low.real, hn::Neg(low.imag)};
      points[half - k] = {high.real, hn::Neg(high.imag)};
    }
    Decimate(*job.plan, 0, half, points);
    Store(ComplexSides(job, true, 1), line, lanes, half, points);
  }

  // An odd length goes through the whole spectrum.
  static void OddToHalf(const RealLaneJob<T>& job, std::int64_t line, std::int64_t lanes,
                        Point* points) {
    const D d;
    const LaneJob<T> sides = ComplexSides(job, job.args->inverse, job.args->scale);
    const std::int64_t n = job.plan->length;
    V* const signal = &points->real;
    LoadLines<D, T>(d, {static_cast<const T*>(job.args->in) + (line * n), n, lanes, n}, signal);
    for (std::int64_t k = n; k-- > 0;)
      points[k] = {signal[k] * hn::Set(d, sides.scale), hn::Zero(d)};
    Decimate(*job.plan, 0, n, points);
    points[0].imag = hn::Zero(d);
    Store(sides, line, lanes, (n / 2) + 1, points);
  }

  static void OddFromHalf(const RealLaneJob<T>& job, std::int64_t line, std::int64_t lanes,
                          Point* points) {
    const D d;
    const std::int64_t n = job.plan->length;
    Load(ComplexSides(job, job.args->inverse, job.args->scale), line, lanes, (n / 2) + 1, points);
    points[0].imag = hn::Zero(d);
    for (std::int64_t k = 1; k <= n / 2; ++k)
      points[n - k] = {points[k].real, hn::Neg(points[k].imag)};
    Decimate(*job.plan, 0, n, points);
    // The imaginary parts are not needed, so the signal is put in order there, and then closed up.
    for (std::int64_t k = 0; k < n; ++k) points[k].imag = points[job.plan->places[k]].real;
    V* const signal = &points->real;
    for (std::int64_t k = 0; k < n; ++k) signal[k] = points[k].imag;
    StoreLines<D, T>(d, signal, {static_cast<T*>(job.args->out) + (line * n), n, lanes, n});
  }

  // An inverse transform is a forward one between two conjugations.
  static void Load(const LaneJob<T>& job, std::int64_t line, std::int64_t lanes,
                   std::int64_t length, Point* points) {
    const D d;
    const StridedLines<const Complex<T>> from = job.from.From(line);
    const Point scale = Spread({job.scale, job.inverse ? -job.scale : job.scale});
    const auto scaled = [&](Point z)
                            HWY_ATTR { return Point{z.real * scale.real, z.imag * scale.imag}; };
    if (from.line_stride == 1) {
      for (std::int64_t k = 0; k < length; ++k) {
        Prefetch(from.data + ((k + kPointsAhead) * from.point_stride), sizeof(Point));
        points[k] = scaled(LoadPairs(d, from.data + (k * from.point_stride), lanes));
      }
      return;
    }
    if (from.point_stride == 1) {
      LoadLines<D, T>(d, {&from.data->real, 2 * from.line_stride, lanes, 2 * length},
                      &points->real);
      if (job.scale == 1 && !job.inverse) return;
    } else {
      for (std::int64_t k = 0; k < length; ++k) {
        Complex<T> some[kLanes] = {};
        HWY_UNROLL(1)
        for (std::int64_t i = 0; i < lanes; ++i) some[i] = from.From(i).data[k * from.point_stride];
        points[k] = LoadPairs(d, some, kLanes);
      }
    }
    for (std::int64_t k = 0; k < length; ++k) points[k] = scaled(points[k]);
  }

  static void Store(const LaneJob<T>& job, std::int64_t line, std::int64_t lanes,
                    std::int64_t length, const Point* points) {
    constexpr std::int64_t kRun = 2 * kLanes;
    const D d;
    const StridedLines<Complex<T>> to = job.to.From(line);
    const V sign = hn::Set(d, job.inverse ? -1 : 1);
    const auto result = [&](std::int64_t k) HWY_ATTR {
      Point z = points[job.plan->places[k]];
      if (job.twist != nullptr) {
        const T* twists = &job.twist->twists[2 * k * kMostLanes];
        const Point within = {hn::LoadU(d, twists), hn::LoadU(d, twists + kMostLanes)};
        z = Times(z, Times(within, Spread(Cast<Complex<T>>(job.twist->roots[k * line]))));
      }
      // Adding zero keeps a zero positive.
      return Point{z.real, hn::MulAdd(z.imag, sign, hn::Zero(d))};
    };
    for (std::int64_t first = 0; first < length; first += kRun) {
      const std::int64_t count = std::min(kRun, length - first);
      Point run[kRun];
      for (std::int64_t k = 0; k < count; ++k) run[k] = result(first + k);
      Complex<T>* const start = to.data + (first * to.point_stride);
      if (to.line_stride == 1) {
        for (std::int64_t k = 0; k < count; ++k) {
          Prefetch(start + ((k + kPointsAhead) * to.point_stride), sizeof(Point));
          StorePairs(d, run[k], start + (k * to.point_stride), lanes);
        }
      } else if (to.point_stride == 1) {
        std::fill(run + count, run + RoundUp(count, kLanes), run[0]);
        StoreLines<D, T>(d, &run->real, {&start->real, 2 * to.line_stride, lanes, 2 * count});
      } else {
        for (std::int64_t k = 0; k < count; ++k) {
          Complex<T> some[kLanes];
          StorePairs(d, run[k], some, kLanes);
          HWY_UNROLL(1)
          for (std::int64_t i = 0; i < lanes; ++i)
            start[(k * to.point_stride) + (i * to.line_stride)] = some[i];
        }
      }
    }
  }

  // Depth first, until a block fits in L1.
  static void Decimate(const LanePlan<T>& plan, std::size_t level, std::int64_t size,
                       Point* points) {
    constexpr std::int64_t kCachedPoints = 16 * kKiB / sizeof(Point);
    for (std::int64_t block = size; level < plan.radices.size(); ++level) {
      const int radix = plan.radices[level];
      const auto pass = radix == 8   ? Pass<8>
                        : radix == 4 ? Pass<4>
                        : radix == 2 ? Pass<2>
                        : radix == 3 ? Pass<3>
                        : radix == 5 ? Pass<5>
                        : radix == 7 ? Pass<7>
                                     : Pass<0>;
      pass(plan, radix, block, size, points);
      block /= radix;
      if (size <= kCachedPoints || block == 1) continue;
      for (std::int64_t first = 0; first < size; first += block)
        Decimate(plan, level + 1, block, points + first);
      return;
    }
  }

  // Turns each block among `size` points into `radix` shorter ones. kRadix is zero for a rare
  // radix.
  template <int kRadix>
  static void Pass(const LanePlan<T>& plan, std::int64_t radix, std::int64_t block,
                   std::int64_t size, Point* points) {
    constexpr std::int64_t kRoom = kRadix == 0 ? kLargestRadix : kRadix;
    if (kRadix != 0) radix = kRadix;
    const std::int64_t gap = block / radix;
    const std::int64_t step = plan.length / block;
    const Complex<T>* roots = plan.roots.data();
    Complex<T> own_roots[kRoom];
    for (std::int64_t j = 0; j < radix; ++j) own_roots[j] = roots[j * gap * step];
    for (Point* start = points; start < points + size; start += block) {
      for (std::int64_t p = 0; p < gap; ++p) {
        Point x[kRoom];
        HWY_UNROLL(8)
        for (std::int64_t j = 0; j < radix; ++j) x[j] = start[p + (j * gap)];
        Butterfly<kRadix>(radix, own_roots, x);
        if (p > 0) {
          HWY_UNROLL(8)
          for (std::int64_t k = 1; k < radix; ++k) x[k] = Times(x[k], Spread(roots[p * k * step]));
        }
        HWY_UNROLL(8)
        for (std::int64_t k = 0; k < radix; ++k) start[p + (k * gap)] = x[k];
      }
    }
  }

  static HWY_INLINE void OfFour(Point& a, Point& b, Point& c, Point& e) {
    const Point even_sum = a + c;
    const Point even_difference = a - c;
    const Point odd_sum = b + e;
    const Point odd_difference = b - e;
    a = even_sum + odd_sum;
    b = MinusI(even_difference, odd_difference);
    c = even_sum - odd_sum;
    e = PlusI(even_difference, odd_difference);
  }

  template <int kRadix>
  static HWY_INLINE void Butterfly([[maybe_unused]] std::int64_t radix,
                                   [[maybe_unused]] const Complex<T>* roots, Point* x) {
    if constexpr (kRadix == 2) {
      const Point sum = x[0] + x[1];
      x[1] = x[0] - x[1];
      x[0] = sum;
    } else if constexpr (kRadix == 4) {
      OfFour(x[0], x[1], x[2], x[3]);
    } else if constexpr (kRadix == 8) {
      const V root_half = hn::Set(D(), std::numbers::sqrt2_v<T> / 2);
      Point even[4] = {x[0], x[2], x[4], x[6]};
      Point odd[4] = {x[1], x[3], x[5], x[7]};
      OfFour(even[0], even[1], even[2], even[3]);
      OfFour(odd[0], odd[1], odd[2], odd[3]);
      odd[1] = MinusI(odd[1], odd[1]) * root_half;
      odd[3] = MinusI(odd[3], odd[3]) * root_half;
      HWY_UNROLL(2)
      for (int k = 0; k < 2; ++k) {
        x[k] = even[k] + odd[k];
        x[k + 4] = even[k] - odd[k];
        x[k + 2] = MinusI(even[k + 2], odd[k + 2]);
        x[k + 6] = PlusI(even[k + 2], odd[k + 2]);
      }
    } else {
      OfOdd<kRadix == 0 ? kLargestRadix : kRadix>(radix, roots, x);
    }
  }

  // Points j and radix - j share their cosines and sines, which halves the products.
  template <std::int64_t kRoom>
  static HWY_INLINE void OfOdd(std::int64_t radix, const Complex<T>* roots, Point* x) {
    const D d;
    const std::int64_t half = radix / 2;
    const Point first = x[0];
    Point sums[kRoom / 2];
    Point differences[kRoom / 2];
    HWY_UNROLL(3)
    for (std::int64_t j = 0; j < half; ++j) {
      sums[j] = x[j + 1] + x[radix - 1 - j];
      differences[j] = x[j + 1] - x[radix - 1 - j];
      x[0] = x[0] + sums[j];
    }
    HWY_UNROLL(3)
    for (std::int64_t k = 1; k <= half; ++k) {
      Point even = first;
      Point odd = {hn::Zero(d), hn::Zero(d)};
      std::int64_t at = 0;
      HWY_UNROLL(3)
      for (std::int64_t j = 0; j < half; ++j) {
        at += at + k < radix ? k : k - radix;
        const Point root = Spread(roots[at]);
        even = {hn::MulAdd(sums[j].real, root.real, even.real),
                hn::MulAdd(sums[j].imag, root.real, even.imag)};
        odd = {hn::MulAdd(differences[j].real, root.imag, odd.real),
               hn::MulAdd(differences[j].imag, root.imag, odd.imag)};
      }
      x[k] = PlusI(even, odd);
      x[radix - k] = MinusI(even, odd);
    }
  }
};

FourierLoops<float> FloatFourierLoops() {
  return {LaneFourier<float>::Transform, LaneFourier<float>::TransformReal,
          LaneFourier<float>::MixHalves};
}
FourierLoops<double> DoubleFourierLoops() {
  return {LaneFourier<double>::Transform, LaneFourier<double>::TransformReal,
          LaneFourier<double>::MixHalves};
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(FloatFourierLoops);
HWY_EXPORT(DoubleFourierLoops);

template <typename T>
FourierLoops<T> FourierLoops<T>::Get() {
  if constexpr (std::is_same_v<T, float>) {
    return HWY_DYNAMIC_DISPATCH(FloatFourierLoops)();
  } else {
    return HWY_DYNAMIC_DISPATCH(DoubleFourierLoops)();
  }
}

template struct FourierLoops<float>;
template struct FourierLoops<double>;

}  // namespace tensoryard::cpu
#endif
