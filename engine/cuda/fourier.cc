// Fits our transforms to those that cuFFT has.

#include "engine/cuda/cuda_stream.h"

namespace tensoryard::cuda {

// cuFFT takes lines at one distance from each other, so these are made dense for it.
absl::Status CudaStream::FourierOfMiddleAxis(const FourierArgs& args) {
  const std::int64_t width = ItemSize(args.dtype);
  const std::int64_t plane = args.length * args.inner;
  TY_ASSIGN_OR_RETURN(const Block lines, Scratch(args.outer * plane * width));
  const auto transposing = [&](std::int64_t rows, std::int64_t columns) {
    return MakeWalk(std::array{args.outer, rows, columns},
                    std::array<std::int64_t, 3>{plane, columns, 1},
                    std::array<std::int64_t, 3>{plane, 1, rows});
  };
  TY_RETURN_IF_ERROR(Copy({width, transposing(args.inner, args.length), args.out, args.in}));
  FourierArgs dense = args;
  dense.outer *= std::exchange(dense.inner, 1);
  dense.in = args.out;
  dense.out = lines.get();
  TY_RETURN_IF_ERROR(Fourier(dense));
  return Copy({width, transposing(args.length, args.inner), args.out, lines.get()});
}

absl::Status CudaStream::Fourier(const FourierArgs& args) {
  if (shared_.cufft == nullptr) return absl::UnimplementedError("cuFFT is not installed");
  if (args.outer > 1 && args.inner > 1) return FourierOfMiddleAxis(args);
  const bool is_whole = args.spectrum == Spectrum::kWhole;
  const bool from_half = args.spectrum == Spectrum::kFromHalf;
  const std::int64_t lines = args.outer * args.inner;
  const std::int64_t half_count = lines * ((args.length / 2) + 1);
  // A real transform goes only one way. The other way is that with the spectrum conjugated.
  const bool conjugates = !is_whole && args.inverse != from_half;
  FourierArgs plain = args;
  if (!is_whole) plain.inverse = from_half;
  Block input;
  // Scaling the input keeps the sums in range. Even a real signal must be aligned as a complex
  // number is.
  if (from_half || args.scale != 1 ||
      reinterpret_cast<std::uintptr_t>(args.in) % ItemSize(args.dtype) != 0) {
    SpectrumCopy copy = {
        .dtype = args.spectrum == Spectrum::kToHalf ? ComponentType(args.dtype) : args.dtype,
        .count = from_half ? half_count : lines * args.length,
        .scale = args.scale,
        .conjugates = conjugates && from_half,
        .points = from_half ? args.length : 0,
        .from = args.in};
    TY_ASSIGN_OR_RETURN(input, Scratch(copy.count * ItemSize(copy.dtype)));
    plain.in = copy.to = input.get();
    TY_RETURN_IF_ERROR(Check(LaunchSpectrumCopy(Activate(), copy)));
  }
  TY_RETURN_IF_ERROR(plans_.Run(*shared_.cufft, *this, Activate(), plain));
  if (!conjugates || from_half) return absl::OkStatus();
  return Check(LaunchSpectrumCopy(Activate(), {.dtype = args.dtype,
                                               .count = half_count,
                                               .scale = 1,
                                               .conjugates = true,
                                               .to = args.out,
                                               .from = args.out}));
}

}  // namespace tensoryard::cuda
