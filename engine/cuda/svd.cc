// cuSOLVER's faster SVD drivers can fail to converge, perturb their input, or lose orthogonality.
// So each result is multiplied back, which is cheap on a GPU, and a matrix whose factors miss
// LAPACK's accuracy goes to gesvd. If that misses it by far, the matrix has not converged.

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "engine/backend/thresholds.h"
#include "engine/cuda/matrix_stacks.h"

namespace tensoryard::cuda {
namespace {

enum class Driver : std::uint8_t { kGesvd, kBatchedJacobi, kPolar };

// The crossovers come from published timings, not from ours. Jacobi's errors grow too fast for it
// to take larger matrices.
Driver ChooseDriver(const SvdArgs& args) {
  constexpr std::int64_t kLargestBatched = 32;
  // The polar driver is known to fail on far taller matrices, and indexes its workspace with 32
  // bits.
  constexpr std::int64_t kTallest = 16;
  constexpr std::int64_t kMostElements = std::int64_t{1} << 28;
  if (args.driver == SvdDriver::kRobust) return Driver::kGesvd;
  if (args.m <= kLargestBatched) return Driver::kBatchedJacobi;
  if (args.vectors == SvdVectors::kNone || args.m > kTallest * args.n ||
      args.m * args.u_columns() > kMostElements) {
    return Driver::kGesvd;
  }
  return Driver::kPolar;
}

// `count` matrices of the batch, from `first` on.
SvdArgs PartOfBatch(SvdArgs args, std::int64_t first, std::int64_t count) {
  const auto advance = [&](void*& array, DType dtype, std::int64_t elements) {
    if (array != nullptr)
      array = static_cast<std::byte*>(array) + (first * elements * ItemSize(dtype));
  };
  advance(args.a, args.dtype, args.m * args.n);
  advance(args.s, ComponentType(args.dtype), args.n);
  advance(args.u, args.dtype, args.m * args.u_columns());
  advance(args.vt, args.dtype, args.n * args.n);
  args.batch = count;
  return args;
}

double EpsilonOf(DType dtype) {
  return VisitRealFloat(ComponentType(dtype),
                        []<typename T>(T) -> double { return std::numeric_limits<T>::epsilon(); });
}

// One call of a driver, which works on a copy and always gives vectors.
class CheckedSvd {
 public:
  // The factors should be right to within some multiple of `epsilon`.
  CheckedSvd(CudaStream& stream, const SvdArgs& args, Driver driver, double epsilon)
      : stream_(stream),
        args_(args),
        driver_(driver),
        epsilon_(epsilon),
        u_columns_(driver == Driver::kBatchedJacobi ? args.m : args.u_columns()) {}

  // Gives, for each matrix, zero if its factors are sound.
  absl::StatusOr<Infos> Run() {
    TY_ASSIGN_OR_RETURN(solver_, stream_.GetSolver());
    TY_ASSIGN_OR_RETURN(Infos flaws, Infos::Create(stream_, args_.batch));
    const bool has_vectors = args_.vectors != SvdVectors::kNone;
    if (!has_vectors && driver_ == Driver::kGesvd) {
      TY_RETURN_IF_ERROR(GesvdOfValues(flaws));
      return flaws;
    }
    TY_ASSIGN_OR_RETURN(scratch_, Matrices(args_.m, u_columns_));
    if (!has_vectors || u_columns_ != args_.u_columns()) {
      TY_ASSIGN_OR_RETURN(own_u_, Matrices(args_.m, u_columns_));
    }
    TY_ASSIGN_OR_RETURN(v_, Matrices(args_.n, args_.n));
    TY_RETURN_IF_ERROR(CopyColumns(scratch_.get(), args_.a, args_.n, args_.n));
    TY_RETURN_IF_ERROR(driver_ == Driver::kPolar   ? Polar(flaws)
                       : driver_ == Driver::kGesvd ? Gesvd(scratch_.get(), flaws)
                                                   : Jacobi(flaws));
    const bool gave_adjoint = driver_ == Driver::kGesvd;
    if (has_vectors) {
      TY_RETURN_IF_ERROR(Check(LaunchAdjoints(stream_.Activate(), args_.dtype, args_.batch, args_.n,
                                              gave_adjoint ? v_.get() : args_.vt,
                                              gave_adjoint ? args_.vt : v_.get())));
    }
    if (has_vectors && own_u_ != nullptr)
      TY_RETURN_IF_ERROR(CopyColumns(args_.u, u(), args_.u_columns(), u_columns_));
    TY_RETURN_IF_ERROR(AddFlaws(flaws));
    return flaws;
  }

 private:
  absl::StatusOr<Block> Matrices(std::int64_t rows, std::int64_t columns) const {
    return stream_.Scratch(args_.batch * rows * columns * ItemSize(args_.dtype));
  }
  void* u() const { return own_u_ == nullptr ? args_.u : own_u_.get(); }

  // The first `columns` of each matrix of m by `of`.
  absl::Status CopyColumns(void* to, const void* from, std::int64_t columns,
                           std::int64_t of) const {
    Walk<2> walk;
    walk.Append({.extent = args_.batch, .stride = {args_.m * columns, args_.m * of}});
    walk.Append({.extent = args_.m * columns, .stride = {1, 1}});
    return stream_.Copy({.width = ItemSize(args_.dtype), .walk = walk, .to = to, .from = from});
  }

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
  absl::Status GesvdOfValues(const Infos& flaws) const {
    TY_RETURN_IF_ERROR(Gesvd(args_.a, flaws));
    TY_ASSIGN_OR_RETURN(const double largest,
                        stream_.MaxMagnitude({ComponentType(args_.dtype), args_.n, args_.s}));
    const int flaw = 1;
    return std::isfinite(largest) ? absl::OkStatus()
                                  : stream_.CopyFromHost(flaws.at(0), &flaw, sizeof(flaw));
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

  absl::Status Jacobi(const Infos& flaws) const {
    const auto run = [&]<typename T>(T) {
      using Pointer = typename Routines<T>::Element*;
      const auto call = [&](auto routine, auto... work) {
        return routine(solver_->handle(), CUSOLVER_EIG_MODE_VECTOR, args_.m, args_.n,
                       reinterpret_cast<Pointer>(scratch_.get()), args_.m,
                       static_cast<double*>(args_.s), static_cast<Pointer>(u()), args_.m,
                       reinterpret_cast<Pointer>(v_.get()), args_.n, work..., solver_->jacobi(),
                       args_.batch);
      };
      return solver_->RunEachTyped(
          1, args_.dtype, [&](int* length) { return call(Routines<T>::kJacobiSize, length); },
          [&](std::int64_t, void* work, int length) {
            return call(Routines<T>::kJacobi, static_cast<Pointer>(work), length, flaws.at(0));
          });
    };
    TY_RETURN_IF_ERROR(IsComplex(args_.dtype) ? run(Complex<double>{}) : run(double{}));
    return Check(
        LaunchPolish(stream_.Activate(), {args_.dtype, args_.batch, args_.m, args_.n, args_.a,
                                          static_cast<double*>(args_.s), u(), v_.get()}));
  }

  // Marks the matrices for which U or V is not orthonormal, or a * V is not U * diag(s).
  absl::Status AddFlaws(const Infos& flaws) const {
    const std::int64_t m = args_.m;
    const std::int64_t n = args_.n;
    // The last resort has only to pass what LAPACK's own tests ask.
    const double roundings =
        driver_ == Driver::kGesvd ? 50 * static_cast<double>(m) : 3.5 * std::sqrt(m + 16);
    const ProductCheck check = {args_.dtype, args_.batch, scratch_.get(), roundings * epsilon_,
                                flaws.at(0)};
    const auto multiply = [&](std::int64_t rows, std::int64_t columns, std::int64_t depth,
                              const GemmOperand& a, const GemmOperand& b) {
      return stream_.Gemm(
          {args_.dtype, args_.dtype, rows, columns, depth, args_.batch, a, b, scratch_.get()});
    };
    const GemmOperand left = {.data = u(), .leading = m, .batch_stride = m * u_columns_};
    const GemmOperand right = {.data = v_.get(), .leading = n, .batch_stride = n * n};
    for (const auto& [factor, columns] : {std::pair{left, u_columns_}, {right, n}}) {
      GemmOperand adjoint = factor;
      adjoint.transpose = true;
      adjoint.conjugate = IsComplex(args_.dtype);
      TY_RETURN_IF_ERROR(multiply(columns, columns, factor.leading, adjoint, factor));
      TY_RETURN_IF_ERROR(Check(LaunchCheckIdentities(stream_.Activate(), check, columns)));
    }
    TY_RETURN_IF_ERROR(
        multiply(m, n, n, {.data = args_.a, .leading = m, .batch_stride = m * n}, right));
    return Check(
        LaunchCheckScaledColumns(stream_.Activate(), check,
                                 {.n = n, .u = left, .s = args_.s, .perturbation = perturbation_}));
  }

  CudaStream& stream_;
  const SvdArgs args_;
  const Driver driver_;
  const double epsilon_;
  const std::int64_t u_columns_;
  Solver* solver_ = nullptr;
  Block scratch_;  // The input, and then each product.
  Block own_u_;    // Unless U can be written where it is wanted.
  Block v_;
  double perturbation_ = 0;
};

// Returns whether every matrix converged.
absl::StatusOr<bool> SvdWithFallback(CudaStream& stream, const SvdArgs& args, Driver driver,
                                     double epsilon, std::atomic<std::int64_t>& fallbacks) {
  TY_RETURN_IF_ERROR(stream.CancellationStatus());
  TY_ASSIGN_OR_RETURN(const Infos flaws, CheckedSvd(stream, args, driver, epsilon).Run());
  TY_ASSIGN_OR_RETURN(bool is_sound, flaws.AreAllZero());
  if (is_sound || driver == Driver::kGesvd) return is_sound;
  TY_ASSIGN_OR_RETURN(const std::vector<int> flawed, flaws.Read());
  for (std::int64_t i = 0; i < args.batch; ++i) {
    if (flawed[i] == 0) continue;
    ++fallbacks;
    TY_ASSIGN_OR_RETURN(is_sound, SvdWithFallback(stream, PartOfBatch(args, i, 1), Driver::kGesvd,
                                                  epsilon, fallbacks));
    if (!is_sound) return false;
  }
  return true;
}

// In single precision, Jacobi's errors would be too large.
absl::StatusOr<bool> JacobiInDoublePrecision(CudaStream& stream, const SvdArgs& args,
                                             std::atomic<std::int64_t>& fallbacks) {
  if (ComponentType(args.dtype) == DType::kFloat64)
    return SvdWithFallback(stream, args, Driver::kBatchedJacobi, EpsilonOf(args.dtype), fallbacks);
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
    TY_ASSIGN_OR_RETURN(blocks.emplace_back(), stream.Scratch(args.batch * count * 8));
    wide.*array = blocks.back().get();
  }
  TY_RETURN_IF_ERROR(stream.Convert(
      {DType::kFloat64, DType::kFloat32, false, args.batch * reals[0].second, wide.a, args.a}));
  TY_ASSIGN_OR_RETURN(const bool converged, SvdWithFallback(stream, wide, Driver::kBatchedJacobi,
                                                            EpsilonOf(args.dtype) / 64, fallbacks));
  for (const auto& [array, count] : std::span(reals).subspan(1, blocks.size() - 1))
    TY_RETURN_IF_ERROR(stream.Convert(
        {DType::kFloat32, DType::kFloat64, false, args.batch * count, args.*array, wide.*array}));
  return converged;
}

}  // namespace

absl::StatusOr<bool> CudaStream::Svd(const SvdArgs& args) {
  TY_ASSIGN_OR_RETURN(const Rescaling rescaling,
                      Rescaling::Apply(*this, args.batch, {args.a, args.dtype, args.m * args.n}));
  const Driver driver = ChooseDriver(args);
  // This bounds the workspace, and keeps within what a CUDA grid can index.
  const std::int64_t step = driver == Driver::kBatchedJacobi
                                ? Threshold(std::min(32 * kKiB, kMiB / (args.m * args.m)), 2)
                                : 1;
  for (std::int64_t first = 0; first < args.batch; first += step) {
    const SvdArgs part = PartOfBatch(args, first, std::min(step, args.batch - first));
    TY_ASSIGN_OR_RETURN(
        const bool converged,
        driver == Driver::kBatchedJacobi
            ? JacobiInDoublePrecision(*this, part, shared_.svd_fallbacks)
            : SvdWithFallback(*this, part, driver, EpsilonOf(args.dtype), shared_.svd_fallbacks));
    if (!converged) return false;
  }
  TY_RETURN_IF_ERROR(rescaling.Undo({args.s, ComponentType(args.dtype), args.n}));
  return true;
}

}  // namespace tensoryard::cuda
