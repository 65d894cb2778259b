#pragma once

// Fourier transforms of complex lines that share one length. Any length and any strides will do.

#include <algorithm>
#include <cmath>
#include <functional>

#include "engine/backend/device.h"
#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/fourier_loops.h"

namespace tensoryard::cpu {

template <typename T>
class ComplexFourier {
 public:
  using Number = Complex<T>;
  using From = StridedLines<const Number>;
  using To = StridedLines<Number>;

  ComplexFourier(CpuStream& stream, std::int64_t length)
      : stream_(stream),
        length_(length),
        smooth_(IsSmooth(length) ? length : NextFastLength((2 * length) - 1)) {}

  // Call this before Run, once the memory for the results has been allocated.
  absl::Status Prepare() {
    if (smooth_ != length_) {
      TY_ASSIGN_OR_RETURN(chirp_, Allocate(length_ + smooth_));
    }
    plan_ = FourierPlan<T>::For(smooth_);
    return smooth_ == length_ ? absl::OkStatus() : PrepareChirp();
  }

  // Transforms the lines. `from` and `to` must not overlap. Any thread may call this.
  absl::Status Run(From from, To to, std::int64_t lines, bool inverse, T scale) const {
    if (smooth_ == length_) return RunSmooth(from, to, lines, inverse, scale);
    return ForEachGroup(lines, smooth_, [&](std::int64_t first, std::int64_t count) {
      return Convolve(from.From(first), to.From(first), count, inverse, scale);
    });
  }

  // Returns the plan for taking so many dense lines side by side, or null if another way is faster.
  const LanePlan<T>* PlanForLanes(std::int64_t lines) const {
    const std::optional<LanePlan<T>>& whole = plan_->whole;
    return smooth_ == length_ && whole && SuitsLanes(lines, 1) ? &*whole : nullptr;
  }

  // Calls `task(first, count, scratch)` on ranges of the lines, with the scratch that a plan needs.
  template <typename Task>
  absl::Status ForEachLanes(const LanePlan<T>& plan, std::int64_t lines, Task task) const {
    const CpuStream::Items items = {lines, 2 * static_cast<double>(plan.length),
                                    LaneJob<T>::ScratchBytes(plan.length), kMostLanes};
    return stream_.TryEachRun(items,
                              [&](std::int64_t first, std::int64_t count, std::byte* scratch) {
                                task(first, count, scratch);
                                return absl::OkStatus();
                              });
  }

  // Calls `task(first, count)` on groups of lines that stay in cache. Long lines go one after
  // another, and each then has all the cores.
  absl::Status ForEachGroup(
      std::int64_t lines, std::int64_t points,
      absl::FunctionRef<absl::Status(std::int64_t, std::int64_t)> task) const {
    const std::int64_t usual = CeilDiv(Threshold(16 * kKiB, 16), points);
    const std::int64_t step = points <= kLongestSideBySide ? RoundUp(usual, kMostLanes) : usual;
    const auto run = [&](std::int64_t i, std::byte*) {
      return task(i * step, std::min(step, lines - (i * step)));
    };
    if (points <= Threshold(256 * kKiB, 256)) return stream_.TryEach(CeilDiv(lines, step), 0, run);
    for (std::int64_t i = 0; i * step < lines; ++i) TY_RETURN_IF_ERROR(run(i, nullptr));
    return absl::OkStatus();
  }

  // Calls `task(line, first, end)` on ranges that cover the first `points` points of each line.
  template <typename Task>
  absl::Status ForEachStretch(std::int64_t lines, std::int64_t points, Task task) const {
    return stream_.ForEachRange(
        lines * points, sizeof(Number), [&](std::int64_t at, std::int64_t count) {
          for (std::int64_t line = at / points, first = at % points; count > 0; ++line, first = 0) {
            const std::int64_t end = std::min(points, first + count);
            task(line, first, end);
            count -= end - first;
          }
        });
  }

  absl::StatusOr<Block> Allocate(std::int64_t count) const {
    return stream_.device().Allocate(count * std::int64_t{sizeof(Number)}, stream_);
  }
  static Number* In(const Block& block) { return reinterpret_cast<Number*>(block.get()); }

 private:
  // Longer dense lines are faster with a SplitPlan, whose shorter lines fit in L1.
  static constexpr std::int64_t kLongestSideBySide = 1024;

  bool SuitsLanes(std::int64_t lines, std::int64_t point_stride) const {
    return lines >= 4 && (smooth_ <= kLongestSideBySide || point_stride != 1);
  }

  // Faults in the pages of a fresh result on all cores, by writing zeros to points that will be
  // overwritten. Interleaved lines each reach every page, so the first task would otherwise fault
  // them all in by itself, and could not be cancelled meanwhile.
  absl::Status TouchPages(Number* line, std::int64_t points, std::int64_t stride) const {
    if (points * stride < kMiB) return absl::OkStatus();
    const std::int64_t step = std::max<std::int64_t>(64 * kKiB / stride, 1);
    return stream_.ForEach(CeilDiv(points, step), [&](std::int64_t i) {
      for (std::int64_t k = i * step; k < std::min(points, (i + 1) * step); ++k)
        line[k * stride] = {};
    });
  }

  absl::Status RunLanes(const LaneJob<T>& job, std::int64_t lines) const {
    const std::int64_t length = job.plan->length;
    if (job.to.point_stride > job.to.line_stride && job.to.data != job.from.data)
      TY_RETURN_IF_ERROR(TouchPages(job.to.data, length, job.to.point_stride));
    return ForEachLanes(*job.plan, lines, std::bind_front(loops_.transform_lanes, job));
  }

  absl::Status RunSmooth(From from, To to, std::int64_t lines, bool inverse, T scale) const {
    const auto& [whole, halves] = *plan_;
    if (whole && (SuitsLanes(lines, from.point_stride) || !halves))
      return RunLanes({&*whole, from, to, inverse, scale}, lines);
    const SplitPlan<T>& split = *halves;  // NOLINT(*-optional-access): a plan has one of the two.
    const std::int64_t rows = split.down.length;
    const std::int64_t columns = split.across.length;
    return ForEachGroup(
        lines, std::max(smooth_, kLongestSideBySide + 1),
        [&](std::int64_t first, std::int64_t count) {
          for (std::int64_t line = first; line < first + count; ++line) {
            // The first step writes its matrix transposed, so the second runs in place and ends in
            // order.
            const From matrix = {from.From(line).data, columns * from.point_stride,
                                 from.point_stride};
            const To transposed = {to.From(line).data, to.point_stride, rows * to.point_stride};
            const To result = {transposed.data, transposed.line_stride, transposed.point_stride};
            TY_RETURN_IF_ERROR(
                RunLanes({&split.down, matrix, transposed, inverse, scale, &split}, columns));
            TY_RETURN_IF_ERROR(RunLanes({&split.across,
                                         {result.data, result.point_stride, result.line_stride},
                                         result,
                                         inverse,
                                         1},
                                        rows));
          }
          return absl::OkStatus();
        });
  }

  // Bluestein's method takes a length with a large prime factor as a convolution with a chirp,
  // which can be padded to a smooth length. This fills `chirp_` with the chirp, followed by the
  // spectrum of its conjugate.
  absl::Status PrepareChirp() {
    TY_ASSIGN_OR_RETURN(const Block memory, Allocate(smooth_));
    TY_RETURN_IF_ERROR(stream_.Zero(memory.get(), smooth_ * std::int64_t{sizeof(Number)}));
    Number* const chirp = In(chirp_);
    Number* const filter = In(memory);
    const std::int64_t period = 2 * length_;
    const RootsOfUnity roots(period);
    TY_RETURN_IF_ERROR(
        ForEachStretch(1, length_, [&](std::int64_t, std::int64_t first, std::int64_t end) {
          auto square = static_cast<std::int64_t>(__int128_t{first} * first % period);
          for (std::int64_t k = first; k < end; ++k) {
            chirp[k] = Cast<Number>(roots[square]);
            filter[k] = filter[k == 0 ? 0 : smooth_ - k] = Conjugate(chirp[k]);
            square += (2 * k) + 1;
            if (square >= period) square -= period;
          }
        }));
    return RunSmooth({filter, 1, smooth_}, {chirp + length_, 1, smooth_}, 1, false,
                     T{1} / static_cast<T>(smooth_));
  }

  absl::Status Convolve(From from, To to, std::int64_t lines, bool inverse, T scale) const {
    TY_ASSIGN_OR_RETURN(const Block memory, Allocate(2 * lines * smooth_));
    const To padded = {In(memory), 1, smooth_};
    const To spectra = padded.From(lines);
    const Number* const chirp = In(chirp_);
    const T sign = inverse ? -1 : 1;
    TY_RETURN_IF_ERROR(ForEachStretch(
        lines, smooth_, [&](std::int64_t line, std::int64_t first, std::int64_t end) {
          const Number* __restrict in = from.From(line).data;
          Number* __restrict out = padded.From(line).data;
          for (std::int64_t k = first; k < std::min(end, length_); ++k) {
            const Number value = in[k * from.point_stride];
            out[k] = Number{value.real * scale, value.imag * scale * sign} * chirp[k];
          }
          std::fill(out + std::clamp(length_, first, end), out + end, Number{});
        }));
    TY_RETURN_IF_ERROR(RunSmooth({padded.data, 1, smooth_}, spectra, lines, false, 1));
    TY_RETURN_IF_ERROR(ForEachStretch(lines, smooth_,
                                      [&](std::int64_t line, std::int64_t first, std::int64_t end) {
                                        Number* __restrict values = spectra.From(line).data;
                                        for (std::int64_t k = first; k < end; ++k)
                                          values[k] = values[k] * chirp[length_ + k];
                                      }));
    TY_RETURN_IF_ERROR(RunSmooth({spectra.data, 1, smooth_}, padded, lines, true, 1));
    return ForEachStretch(lines, length_,
                          [&](std::int64_t line, std::int64_t first, std::int64_t end) {
                            const Number* __restrict in = padded.From(line).data;
                            Number* __restrict out = to.From(line).data;
                            for (std::int64_t k = first; k < end; ++k) {
                              const Number value = in[k] * chirp[k];
                              out[k * to.point_stride] = {value.real, value.imag * sign};
                            }
                          });
  }

  CpuStream& stream_;
  const std::int64_t length_;
  const std::int64_t smooth_;
  const FourierLoops<T> loops_ = FourierLoops<T>::Get();
  std::shared_ptr<const FourierPlan<T>> plan_;
  Block chirp_;
};

}  // namespace tensoryard::cpu
