// Fourier transforms along an axis. One of a real signal takes half the work, unless its length is
// odd.

#include "engine/cpu/complex_fourier.h"

namespace tensoryard::cpu {
namespace {

template <typename T>
class AxisFourier {
 public:
  AxisFourier(CpuStream& stream, const FourierArgs& args)
      : stream_(stream),
        args_(args),
        is_halved_(args.spectrum != Spectrum::kWhole && args.length % 2 == 0),
        complex_(stream, is_halved_ ? half_ : args.length) {}

  absl::Status Run() {
    TY_RETURN_IF_ERROR(complex_.Prepare());
    if (args_.spectrum == Spectrum::kWhole) return Whole();
    if (is_halved_) halving_ = HalvingPlan<T>::For(args_.length);
    if (const LanePlan<T>* plan = complex_.PlanForLanes(args_.outer)) {
      const RealLaneJob<T> job = {&args_, plan, Halving()};
      return complex_.ForEachLanes(*plan, args_.outer,
                                   std::bind_front(loops_.transform_real_lanes, job));
    }
    const bool to_half = args_.spectrum == Spectrum::kToHalf;
    return complex_.ForEachGroup(args_.outer, is_halved_ ? half_ : args_.length,
                                 [&](std::int64_t first, std::int64_t lines) {
                                   if (!is_halved_) return OfOddLength(first, lines);
                                   return to_half ? ToHalf(first, lines) : FromHalf(first, lines);
                                 });
  }

 private:
  using Number = Complex<T>;
  using From = typename ComplexFourier<T>::From;
  using To = typename ComplexFourier<T>::To;

  // The lanes of a vector run along the inner axis, unless the outer one fills them better.
  absl::Status Whole() const {
    const auto [outer, inner] = std::pair(args_.outer, args_.inner);
    const std::int64_t slab = args_.length * inner;
    const bool along_inner = inner >= std::min<std::int64_t>(outer, 4) && inner > 1;
    const auto run = [&](std::int64_t start, std::int64_t line_stride, std::int64_t lines) {
      return complex_.Run({in_ + start, inner, line_stride}, {out_ + start, inner, line_stride},
                          lines, args_.inverse, scale_);
    };
    if (!along_inner) {
      for (std::int64_t i = 0; i < inner; ++i) TY_RETURN_IF_ERROR(run(i, slab, outer));
      return absl::OkStatus();
    }
    return complex_.ForEachGroup(outer, slab, [&](std::int64_t first, std::int64_t count) {
      for (std::int64_t i = first; i < first + count; ++i)
        TY_RETURN_IF_ERROR(run(i * slab, 1, inner));
      return absl::OkStatus();
    });
  }

  HalvingJob<T> Halving() const {
    if (args_.spectrum == Spectrum::kFromHalf)
      return {halving_.get(), !args_.inverse, true, scale_};
    return {halving_.get(), args_.inverse, args_.inverse, 0.5};
  }

  absl::Status MixHalves(From from, To to, std::int64_t lines) const {
    const HalvingJob<T> job = Halving();
    constexpr std::int64_t kStretch = HalvingPlan<T>::kStretch;
    const std::int64_t pairs = half_ / 2;
    if (pairs == 0) return absl::OkStatus();
    const std::int64_t stretches = CeilDiv(pairs, kStretch);
    const CpuStream::Items items = {lines * stretches,
                                    static_cast<double>(std::min(pairs, kStretch) + 1)};
    return stream_.TryEachRun(items, [&](std::int64_t first, std::int64_t count, std::byte*) {
      for (std::int64_t line = first / stretches, k = first % stretches * kStretch; count > 0;
           --count) {
        loops_.mix_halves(job, k, std::min(kStretch, pairs - k), from.From(line).data,
                          to.From(line).data);
        k = k + kStretch < pairs ? k + kStretch : 0;
        line += k == 0 ? 1 : 0;
      }
      return absl::OkStatus();
    });
  }

  absl::Status ToHalf(std::int64_t first, std::int64_t lines) const {
    const To to = To{out_, 1, half_ + 1}.From(first);
    TY_RETURN_IF_ERROR(complex_.Run(From{in_, 1, half_}.From(first), to, lines, false, scale_));
    for (std::int64_t line = 0; line < lines; ++line) {
      Number* const spectrum = to.From(line).data;
      const auto [even, odd] = spectrum[0];
      spectrum[0] = {even + odd, 0};
      spectrum[half_] = {even - odd, 0};
    }
    return MixHalves({to.data, 1, half_ + 1}, to, lines);
  }

  absl::Status FromHalf(std::int64_t first, std::int64_t lines) const {
    const From from = From{in_, 1, half_ + 1}.From(first);
    TY_ASSIGN_OR_RETURN(const Block memory, complex_.Allocate(lines * half_));
    const To pairs = {complex_.In(memory), 1, half_};
    for (std::int64_t line = 0; line < lines; ++line) {
      const T lowest = from.From(line).data[0].real * scale_;
      const T highest = from.From(line).data[half_].real * scale_;
      *pairs.From(line).data = {lowest + highest, lowest - highest};
    }
    TY_RETURN_IF_ERROR(MixHalves(from, pairs, lines));
    return complex_.Run({pairs.data, 1, half_}, To{out_, 1, half_}.From(first), lines, true, 1);
  }

  // Goes through the whole spectrum.
  absl::Status OfOddLength(std::int64_t first, std::int64_t lines) const {
    const std::int64_t n = args_.length;
    const bool to_half = args_.spectrum == Spectrum::kToHalf;
    TY_ASSIGN_OR_RETURN(const Block memory, complex_.Allocate(2 * lines * n));
    const To before = {complex_.In(memory), 1, n};
    const To after = before.From(lines);
    TY_RETURN_IF_ERROR(
        complex_.ForEachStretch(lines, n, [&](std::int64_t line, std::int64_t k, std::int64_t end) {
          Number* const to = before.From(line).data;
          if (to_half) {
            for (const T* signal = static_cast<const T*>(args_.in) + ((first + line) * n); k < end;
                 ++k)
              to[k] = {signal[k], 0};
            return;
          }
          const Number* spectrum = in_ + ((first + line) * (half_ + 1));
          for (; k < end; ++k)
            to[k] = k == 0       ? Number{spectrum->real, 0}
                    : k <= half_ ? spectrum[k]
                                 : Conjugate(spectrum[n - k]);
        }));
    TY_RETURN_IF_ERROR(complex_.Run({before.data, 1, n}, after, lines, args_.inverse, scale_));
    return complex_.ForEachStretch(
        lines, to_half ? half_ + 1 : n, [&](std::int64_t line, std::int64_t k, std::int64_t end) {
          const Number* from = after.From(line).data;
          if (to_half) {
            Number* const spectrum = out_ + ((first + line) * (half_ + 1));
            std::copy(from + k, from + end, spectrum + k);
            if (k == 0) spectrum->imag = 0;
            return;
          }
          for (T* signal = static_cast<T*>(args_.out) + ((first + line) * n); k < end; ++k)
            signal[k] = from[k].real;
        });
  }

  CpuStream& stream_;
  const FourierArgs& args_;
  const Number* const in_ = static_cast<const Number*>(args_.in);
  Number* const out_ = static_cast<Number*>(args_.out);
  const T scale_ = static_cast<T>(args_.scale);
  const std::int64_t half_ = args_.length / 2;
  const bool is_halved_;
  const FourierLoops<T> loops_ = FourierLoops<T>::Get();
  ComplexFourier<T> complex_;
  std::shared_ptr<const HalvingPlan<T>> halving_;
};

}  // namespace

absl::Status CpuStream::Fourier(const FourierArgs& args) {
  return VisitRealFloat(ComponentType(args.dtype),
                        [&]<typename T>(T) { return AxisFourier<T>(*this, args).Run(); });
}

}  // namespace tensoryard::cpu
