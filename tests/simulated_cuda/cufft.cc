// cuFFT as its manual describes it, for transforms along one axis.

#include <bit>
#include <complex>
#include <cstring>
#include <map>
#include <numbers>
#include <vector>

#include "engine/core/element_cast.h"
#include "engine/core/mutex.h"
#include "engine/cuda/cufft_library.h"
#include "tests/simulated_cuda/internals.h"

namespace tensoryard::simulated_cuda {
namespace {

using Point = std::complex<long double>;
using Points = std::vector<Point>;
using FftSize = long long;  // NOLINT(google-runtime-int): cuFFT takes this.

// Bluestein's method, which makes any length a convolution of a power of two.
class Transformer {
 public:
  Transformer(std::size_t n, int direction)
      : chirp_(n), roots_(std::bit_ceil(2 * n)), filter_(roots_.size()) {
    const auto root = [](std::size_t part, std::size_t whole) {
      return std::polar(1.0L, 2 * std::numbers::pi_v<long double> * static_cast<long double>(part) /
                                  static_cast<long double>(whole));
    };
    for (std::size_t k = 0; k < roots_.size(); ++k) roots_[k] = root(k, roots_.size());
    for (std::size_t k = 0; k < n; ++k) {
      chirp_[k] = direction == CUFFT_INVERSE ? root(k * k % (2 * n), 2 * n)
                                             : std::conj(root(k * k % (2 * n), 2 * n));
      filter_[k] = filter_[(filter_.size() - k) % filter_.size()] = std::conj(chirp_[k]);
    }
    ByHalves(filter_);
  }

  Points operator()(Points x) const {
    Points y(roots_.size());
    for (std::size_t k = 0; k < x.size(); ++k) y[k] = x[k] * chirp_[k];
    ByHalves(y);
    for (std::size_t k = 0; k < y.size(); ++k) y[k] = std::conj(y[k] * filter_[k]);
    ByHalves(y);
    for (std::size_t k = 0; k < x.size(); ++k)
      x[k] = std::conj(y[k]) * chirp_[k] / static_cast<long double>(y.size());
    return x;
  }

 private:
  void ByHalves(Points& x) const {
    const std::size_t half = x.size() / 2;
    Points y(x.size());
    for (std::size_t span = 1; span <= half; span *= 2, x.swap(y)) {
      for (std::size_t i = 0; i < half; ++i) {
        const std::size_t start = i & ~(span - 1);
        y[i + start] = x[i] + x[i + half];
        y[i + start + span] = (x[i] - x[i + half]) * roots_[start];
      }
    }
  }

  Points chirp_;
  Points roots_;
  Points filter_;
};

struct FftPlan {
  struct Side {
    DType dtype = DType::kComplex64;
    std::int64_t length;
    std::int64_t stride;
    std::int64_t distance;
  };

  void RunLine(std::int64_t line, void* input, void* output, const Transformer& transform) const {
    Points x(points);
    for (std::int64_t k = 0; k < in.length; ++k) {
      const std::int64_t at = (line * in.distance) + (k * in.stride);
      const auto value = LoadAs<Complex<double>>(in.dtype, input, at);
      x[k] = {value.real, value.imag};
      if (IsComplex(out.dtype)) continue;
      // A half spectrum is destroyed, and gives nonsense unless it is that of a real signal.
      StoreAs(in.dtype, input, at, NAN);
      const std::int64_t mirror = (points - k) % points;
      x[mirror] = mirror == k && value.imag != 0 ? NAN : std::conj(x[k]);
    }
    x = transform(std::move(x));
    for (std::int64_t k = 0; k < out.length; ++k)
      StoreAs(out.dtype, output, (line * out.distance) + (k * out.stride),
              Complex<double>{static_cast<double>(x[k].real()), static_cast<double>(x[k].imag())});
  }

  bool allocates = true;
  cudaStream_t stream = nullptr;
  void* work = nullptr;
  std::size_t work_bytes = 0;
  std::int64_t points = 0;
  std::int64_t batch = 0;
  Side in = {};
  Side out = {};
};

Mutex plans_mutex;
std::map<cufftHandle, FftPlan> fft_plans ABSL_GUARDED_BY(plans_mutex);
cufftHandle last_handle ABSL_GUARDED_BY(plans_mutex) = 0;

FftPlan& PlanOf(cufftHandle handle) {
  const MutexLock lock(plans_mutex);
  return fft_plans.at(handle);
}

cufftResult CreatePlan(cufftHandle* handle) {
  const MutexLock lock(plans_mutex);
  fft_plans[*handle = ++last_handle];
  return CUFFT_SUCCESS;
}

cufftResult DestroyPlan(cufftHandle handle) {
  const MutexLock lock(plans_mutex);
  return fft_plans.erase(handle) == 1 ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

template <auto kSetting, typename Value>
cufftResult SetInPlan(cufftHandle handle, Value value) {
  PlanOf(handle).*kSetting = value;
  return CUFFT_SUCCESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter): cuFFT fixes the signature.
cufftResult MakePlan(cufftHandle handle, int rank, FftSize* n, FftSize* inembed, FftSize istride,
                     FftSize idist, cudaDataType inputtype,
                     // NOLINTNEXTLINE(readability-non-const-parameter)
                     FftSize* onembed, FftSize ostride, FftSize odist, cudaDataType outputtype,
                     FftSize batch, std::size_t* work_bytes, cudaDataType executiontype) {
  FftPlan& plan = PlanOf(handle);
  const DType dtype = DTypeOf(executiontype);
  if (rank != 1 || *n < 1 || batch < 1 || plan.allocates || !IsComplex(dtype))
    return CUFFT_INVALID_VALUE;
  const auto side = [&](cudaDataType own, cudaDataType other, bool has_layout, FftSize stride,
                        FftSize distance) {
    const FftSize length = IsComplex(DTypeOf(other)) ? *n : (*n / 2) + 1;
    return FftPlan::Side{DTypeOf(own), length, has_layout ? stride : 1,
                         has_layout ? distance : length};
  };
  plan.in = side(inputtype, outputtype, inembed != nullptr, istride, idist);
  plan.out = side(outputtype, inputtype, onembed != nullptr, ostride, odist);
  plan.points = *n;
  plan.batch = batch;
  *work_bytes = plan.work_bytes = *n * batch * ItemSize(dtype);
  CountCall("fft plan");
  return CUFFT_SUCCESS;
}

cufftResult ExecutePlan(cufftHandle handle, void* input, void* output, int direction) {
  const FftPlan plan = PlanOf(handle);
  for (const void* pointer : {input, output, plan.work}) {
    RequireOnDevice(pointer);
    if (reinterpret_cast<std::uintptr_t>(pointer) % (2 * ItemSize(ComponentType(plan.in.dtype))) !=
        0)
      return CUFFT_INVALID_VALUE;
  }
  const cudaError_t error = Enqueue(plan.stream, [=] {
    PlanOf(handle);  // This aborts if it was destroyed too early.
    std::memset(plan.work, 1, plan.work_bytes);
    const int own = IsComplex(plan.in.dtype) ? CUFFT_INVERSE : CUFFT_FORWARD;
    const Transformer transform(plan.points, plan.in.dtype == plan.out.dtype ? direction : own);
    for (std::int64_t line = 0; line < plan.batch; ++line)
      plan.RunLine(line, input, output, transform);
  });
  return error == cudaSuccess ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
}

constexpr cuda::Cufft kCufft = {CreatePlan,
                                DestroyPlan,
                                SetInPlan<&FftPlan::allocates>,
                                SetInPlan<&FftPlan::stream>,
                                SetInPlan<&FftPlan::work>,
                                MakePlan,
                                ExecutePlan};

}  // namespace
}  // namespace tensoryard::simulated_cuda

const tensoryard::cuda::Cufft* tensoryard::cuda::LoadCufft() {
  return simulated_cuda::Strikes(simulated_cuda::Fault::kNoCufft) ? nullptr
                                                                  : &simulated_cuda::kCufft;
}
