// Small matrices go to our own kernel. For the others, cuSOLVER's polar driver is fastest, and can
// fail to converge, perturb its input, or lose orthogonality. So each result is multiplied back,
// which is cheap on a GPU, and a matrix whose factors miss LAPACK's accuracy goes to gesvd. If that
// misses it by far, the host takes over.

#include <algorithm>
#include <cmath>
#include <span>

#include "engine/cuda/matrix_stacks.h"

namespace tensoryard::cuda {
namespace {

enum class Driver : std::uint8_t { kGesvd, kPolar };

// The polar driver is known to fail on far taller matrices, and indexes its workspace with 32 bits.
bool SuitsPolar(const SvdArgs& args) {
  return args.driver == SvdDriver::kFast && args.m <= 16 * args.n &&
         args.m * args.u_columns() <= 256 * kMiB;
}

SvdArgs MatrixAt(SvdArgs args, std::int64_t index) {
  const auto advance = [&](void*& array, DType dtype, std::int64_t elements) {
    if (array != nullptr)
      array = static_cast<std::byte*>(array) + (index * elements * ItemSize(dtype));
  };
  advance(args.a, args.dtype, args.m * args.n);
  advance(args.s, ComponentType(args.dtype), args.n);
  advance(args.u, args.dtype, args.m * args.u_columns());
  advance(args.vt, args.dtype, args.n * args.n);
  args.batch = 1;
  return args;
}

// One call of a driver on one matrix. Whatever gives vectors works on a copy.
class CheckedSvd {
 public:
  // The factors should be right to within some multiple of `epsilon`.
  CheckedSvd(CudaStream& stream, const SvdArgs& args, Driver driver, double epsilon)
      : stream_(stream), args_(args), driver_(driver), epsilon_(epsilon) {}

  // Returns whether the factors are sound.
  absl::StatusOr<bool> Run() {
    TY_RETURN_IF_ERROR(stream_.CancellationStatus());
    TY_ASSIGN_OR_RETURN(solver_, stream_.GetSolver());
    TY_ASSIGN_OR_RETURN(const Infos flaws, Infos::Create(stream_, 1));
    const bool has_vectors = args_.vectors != SvdVectors::kNone;
    if (!has_vectors && driver_ == Driver::kGesvd) return GesvdOfValues(flaws);
    TY_ASSIGN_OR_RETURN(scratch_, Matrix(args_.m, args_.u_columns()));
    if (!has_vectors) {
      TY_ASSIGN_OR_RETURN(own_u_, Matrix(args_.m, args_.n));
    }
    TY_ASSIGN_OR_RETURN(v_, Matrix(args_.n, args_.n));
    TY_RETURN_IF_ERROR(
        stream_.CopyBytes(scratch_.get(), args_.a, args_.m * args_.n * ItemSize(args_.dtype)));
    const bool gives_adjoint = driver_ == Driver::kGesvd;
    TY_RETURN_IF_ERROR(gives_adjoint ? Gesvd(scratch_.get(), flaws) : Polar(flaws));
    if (has_vectors) {
      TY_RETURN_IF_ERROR(Check(LaunchAdjoint(stream_.Activate(), args_.dtype, args_.n,
                                             gives_adjoint ? v_.get() : args_.vt,
                                             gives_adjoint ? args_.vt : v_.get())));
    }
    TY_RETURN_IF_ERROR(AddFlaws(flaws));
    return flaws.AreAllZero();
  }

 private:
  absl::StatusOr<Block> Matrix(std::int64_t rows, std::int64_t columns) const {
    return stream_.Scratch(rows * columns * ItemSize(args_.dtype));
  }
  void* u() const { return own_u_ == nullptr ? args_.u : own_u_.get(); }

  absl::Status Gesvd(void* a, const Infos& flaws) const {
    const signed char job = args_.vectors == SvdVectors::kNone   ? 'N'
                            : args_.vectors == SvdVectors::kFull ? 'A'
                                                                 : 'S';
    const cudaDataType type = CudaType(args_.dtype);
    const auto call = [&](auto routine, auto... rest) {
      return routine(solver_->handle(), solver_->params(), job, job, args_.m, args_.n,  //
                     type, a, args_.m,                                                  //
                     CudaType(ComponentType(args_.dtype)), args_.s,                     //
                     type, args_.u, args_.m,                                            //
                     type, args_.vt, args_.n,                                           //
                     type, rest...);
    };
    return solver_->RunEach(
        1, [&](auto... sizes) { return call(cusolverDnXgesvd_bufferSize, sizes...); },
        [&](std::int64_t, auto... work) { return call(cusolverDnXgesvd, work..., flaws.at(0)); });
  }

  // With nothing to multiply back, all that can be checked is that they are finite.
  absl::StatusOr<bool> GesvdOfValues(const Infos& flaws) const {
    TY_RETURN_IF_ERROR(Gesvd(args_.a, flaws));
    TY_ASSIGN_OR_RETURN(const double largest,
                        stream_.MaxMagnitude({ComponentType(args_.dtype), args_.n, args_.s}));
    return std::isfinite(largest) ? flaws.AreAllZero() : false;
  }

  absl::Status Polar(const Infos& flaws) {
    const cudaDataType type = CudaType(args_.dtype);
    const int economy = args_.vectors == SvdVectors::kFull ? 0 : 1;
    const auto call = [&](auto routine, auto... rest) {
      return routine(solver_->handle(), solver_->params(), CUSOLVER_EIG_MODE_VECTOR, economy,  //
                     args_.m, args_.n,                                                         //
                     type, scratch_.get(), args_.m,                                            //
                     CudaType(ComponentType(args_.dtype)), args_.s,                            //
                     type, u(), args_.m,                                                       //
                     type, v_.get(), args_.n,                                                  //
                     type, rest...);
    };
    TY_RETURN_IF_ERROR(solver_->RunEach(
        1, [&](auto... sizes) { return call(cusolverDnXgesvdp_bufferSize, sizes...); },
        [&](std::int64_t, auto... work) {
          return call(cusolverDnXgesvdp, work..., flaws.at(0), &perturbation_);
        }));
    // The perturbation may be written as late as the routine runs.
    return Check(cudaStreamSynchronize(stream_.Activate()));
  }

  // Marks the matrix if U or V is not orthonormal, or a * V is not U * diag(s).
  absl::Status AddFlaws(const Infos& flaws) const {
    const std::int64_t m = args_.m;
    const std::int64_t n = args_.n;
    // The last resort has only to pass what LAPACK's own tests ask.
    const double roundings =
        driver_ == Driver::kGesvd ? 50 * static_cast<double>(m) : 3.5 * std::sqrt(m + 16);
    const ProductCheck check = {args_.dtype, 1, scratch_.get(), roundings * epsilon_, flaws.at(0)};
    const GemmOperand left = {.data = u(), .leading = m};
    const GemmOperand right = {.data = v_.get(), .leading = n};
    TY_RETURN_IF_ERROR(CheckOrthonormal(stream_, check, left, args_.u_columns()));
    TY_RETURN_IF_ERROR(CheckOrthonormal(stream_, check, right, n));
    TY_RETURN_IF_ERROR(stream_.Gemm({args_.dtype,
                                     args_.dtype,
                                     m,
                                     n,
                                     n,
                                     1,
                                     {.data = args_.a, .leading = m},
                                     right,
                                     scratch_.get()}));
    return Check(
        LaunchCheckScaledColumns(stream_.Activate(), check,
                                 {.n = n, .u = left, .s = args_.s, .perturbation = perturbation_}));
  }

  CudaStream& stream_;
  const SvdArgs args_;
  const Driver driver_;
  const double epsilon_;
  Solver* solver_ = nullptr;
  Block scratch_;  // The input, and then each product.
  Block own_u_;    // If only the values are wanted.
  Block v_;
  double perturbation_ = 0;
};

// In single precision the polar driver perturbs most large matrices beyond use. In double precision
// its perturbations are lost when the factors are rounded.
absl::StatusOr<bool> PolarInDoublePrecision(CudaStream& stream, const SvdArgs& args) {
  SvdArgs wide = args;
  wide.dtype = Promote(args.dtype, DType::kFloat64);
  const std::int64_t parts = ComponentCount(args.dtype);
  const std::array<std::pair<void* SvdArgs::*, std::int64_t>, 4> reals = {
      {{&SvdArgs::a, parts * args.m * args.n},
       {&SvdArgs::s, args.n},
       {&SvdArgs::u, parts * args.m * args.u_columns()},
       {&SvdArgs::vt, parts * args.n * args.n}}};
  std::vector<Block> blocks;
  for (const auto& [array, count] : reals) {
    if (args.*array == nullptr) continue;
    TY_ASSIGN_OR_RETURN(blocks.emplace_back(), stream.Scratch(count * 8));
    wide.*array = blocks.back().get();
  }
  TY_RETURN_IF_ERROR(
      stream.Convert({DType::kFloat64, DType::kFloat32, false, reals[0].second, wide.a, args.a}));
  TY_ASSIGN_OR_RETURN(const bool is_sound,
                      CheckedSvd(stream, wide, Driver::kPolar, EpsilonOf(args.dtype) / 64).Run());
  for (const auto& [array, count] : std::span(reals).subspan(1, blocks.size() - 1))
    TY_RETURN_IF_ERROR(
        stream.Convert({DType::kFloat32, DType::kFloat64, false, count, args.*array, wide.*array}));
  return is_sound;
}

// cuSOLVER gives up on some matrices with an error of its own. If the GPU itself has failed, the
// next attempt reports that.
bool HasFailedOnTheMatrix(const absl::StatusOr<bool>& is_sound) {
  return is_sound.ok() ? !*is_sound : absl::IsInternal(is_sound.status());
}

absl::Status SvdOfOne(CudaStream& stream, const SvdArgs& args, SharedByStreams& shared) {
  const double epsilon = EpsilonOf(args.dtype);
  if (SuitsPolar(args)) {
    const absl::StatusOr<bool> is_sound =
        ComponentType(args.dtype) == DType::kFloat32 && shared.has_fast_doubles
            ? PolarInDoublePrecision(stream, args)
            : CheckedSvd(stream, args, Driver::kPolar, epsilon).Run();
    // gesvd needs far less memory.
    if (!HasFailedOnTheMatrix(is_sound) && !absl::IsResourceExhausted(is_sound.status()))
      return is_sound.status();
    ++shared.svd_fallbacks;
  }
  const absl::StatusOr<bool> is_sound = CheckedSvd(stream, args, Driver::kGesvd, epsilon).Run();
  return HasFailedOnTheMatrix(is_sound) ? absl::UnimplementedError("cuSOLVER failed on a matrix")
                                        : is_sound.status();
}

}  // namespace

absl::StatusOr<bool> CudaStream::Svd(const SvdArgs& args) {
  if (args.driver == SvdDriver::kFast && args.m <= kLargestJacobiMatrix) {
    TY_ASSIGN_OR_RETURN(const Infos infos, Infos::Create(*this, args.batch));
    TY_RETURN_IF_ERROR(Check(LaunchJacobiSvd(Activate(), args, infos.at(0))));
    TY_ASSIGN_OR_RETURN(const bool converged, infos.AreAllZero());
    if (!converged) ++shared_.svd_fallbacks;
    return converged;
  }
  TY_ASSIGN_OR_RETURN(const Rescaling rescaling,
                      Rescaling::Apply(*this, args.batch, {args.a, args.dtype, args.m * args.n}));
  for (std::int64_t i = 0; i < args.batch; ++i)
    TY_RETURN_IF_ERROR(SvdOfOne(*this, MatrixAt(args, i), shared_));
  TY_RETURN_IF_ERROR(rescaling.Undo({args.s, ComponentType(args.dtype), args.n}));
  return true;
}

}  // namespace tensoryard::cuda
