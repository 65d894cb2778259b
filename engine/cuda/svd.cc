// cuSOLVER's faster SVD drivers can fail to converge, perturb their input, or lose orthogonality.
// So each result is multiplied back, which is cheap on a GPU, and a matrix whose factors miss
// LAPACK's accuracy goes to gesvd.

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/cuda/cuda_stream.h"
#include "engine/cuda/kernels.h"

namespace tensoryard::cuda {
namespace {

enum class Driver : std::uint8_t { kGesvd, kBatchedJacobi, kJacobi, kPolar };

// The crossovers come from published timings, not from ours.
Driver ChooseDriver(const SvdArgs& args) {
  constexpr std::int64_t kLargestBatched = 32;
  constexpr std::int64_t kLargestJacobi = 192;
  // The others are known to fail on far taller matrices, and index their workspaces with 32 bits.
  constexpr std::int64_t kTallest = 16;
  constexpr std::int64_t kMostElements = std::int64_t{1} << 28;
  if (args.driver == SvdDriver::kRobust) return Driver::kGesvd;
  if (args.m <= kLargestBatched) return Driver::kBatchedJacobi;
  if (args.vectors == SvdVectors::kNone || args.m > kTallest * args.n ||
      args.m * args.u_columns() > kMostElements) {
    return Driver::kGesvd;
  }
  return args.n <= kLargestJacobi ? Driver::kJacobi : Driver::kPolar;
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

// Of one matrix. Returns whether it converged.
absl::StatusOr<bool> Gesvd(Solver& solver, const SvdArgs& args) {
  const signed char job = args.vectors == SvdVectors::kNone   ? 'N'
                          : args.vectors == SvdVectors::kFull ? 'A'
                                                              : 'S';
  const cudaDataType type = CudaType(args.dtype);
  const auto call = [&](auto routine, auto... workspaces) {
    return routine(solver.handle(), solver.params(), job, job, args.m, args.n,  //
                   type, args.a, args.m,                                        //
                   CudaType(ComponentType(args.dtype)), args.s,                 //
                   type, args.u, args.m,                                        //
                   type, args.vt, args.n,                                       //
                   type, workspaces...);
  };
  TY_ASSIGN_OR_RETURN(
      const int info,
      solver.Run([&](auto... sizes) { return call(cusolverDnXgesvd_bufferSize, sizes...); },
                 [&](auto... workspaces) { return call(cusolverDnXgesvd, workspaces...); }));
  return info == 0;
}

// One call of a fast driver, which works on a copy and always gives vectors: U, and V in place of
// its adjoint.
class CheckedSvd {
 public:
  CheckedSvd(CudaStream& stream, Solver& solver, const SvdArgs& args, Driver driver)
      : stream_(stream),
        solver_(solver),
        args_(args),
        driver_(driver),
        u_columns_(driver == Driver::kBatchedJacobi ? args.m : args.u_columns()) {}

  // Returns, for each matrix, zero if its factors are sound.
  absl::StatusOr<std::vector<int>> Run() {
    TY_ASSIGN_OR_RETURN(scratch_, Matrices(args_.m, u_columns_));
    TY_ASSIGN_OR_RETURN(u_, Matrices(args_.m, u_columns_));
    TY_ASSIGN_OR_RETURN(v_, Matrices(args_.n, args_.n));
    TY_RETURN_IF_ERROR(CopyColumns(scratch_.get(), args_.a, args_.n, args_.n));
    TY_ASSIGN_OR_RETURN(std::vector<int> flaws, driver_ == Driver::kPolar ? Polar() : Jacobi());
    TY_RETURN_IF_ERROR(AddFlaws(flaws));
    if (args_.vectors == SvdVectors::kNone) return flaws;
    TY_RETURN_IF_ERROR(CopyColumns(args_.u, u_.get(), args_.u_columns(), u_columns_));
    TY_RETURN_IF_ERROR(Check(
        LaunchAdjoints(stream_.Activate(), args_.dtype, args_.batch, args_.n, args_.vt, v_.get())));
    return flaws;
  }

 private:
  absl::StatusOr<Block> Matrices(std::int64_t rows, std::int64_t columns) const {
    return stream_.device().Allocate(args_.batch * rows * columns * ItemSize(args_.dtype), stream_);
  }

  // The first `columns` of each matrix of m by `of`.
  absl::Status CopyColumns(void* to, const void* from, std::int64_t columns,
                           std::int64_t of) const {
    Walk<2> walk;
    walk.Append({.extent = args_.batch, .stride = {args_.m * columns, args_.m * of}});
    walk.Append({.extent = args_.m * columns, .stride = {1, 1}});
    return stream_.Copy({.width = ItemSize(args_.dtype), .walk = walk, .to = to, .from = from});
  }

  int economy() const { return args_.vectors == SvdVectors::kFull ? 0 : 1; }

  absl::StatusOr<std::vector<int>> Polar() {
    const cudaDataType type = CudaType(args_.dtype);
    const auto call = [&](auto routine, auto... rest) {
      return routine(solver_.handle(), solver_.params(), CUSOLVER_EIG_MODE_VECTOR, economy(),  //
                     args_.m, args_.n,                                                         //
                     type, scratch_.get(), args_.m,                                            //
                     CudaType(ComponentType(args_.dtype)), args_.s,                            //
                     type, u_.get(), args_.m,                                                  //
                     type, v_.get(), args_.n,                                                  //
                     type, rest...);
    };
    TY_ASSIGN_OR_RETURN(
        const int info,
        solver_.Run(
            [&](auto... sizes) { return call(cusolverDnXgesvdp_bufferSize, sizes...); },
            [&](auto... rest) { return call(cusolverDnXgesvdp, rest..., &perturbation_); }));
    return std::vector<int>{info};
  }

  absl::StatusOr<std::vector<int>> Jacobi() {
    return VisitBlasType(args_.dtype, [&]<typename T>(T) {
      using Routines = Cusolver<T>;
      using Element = typename Routines::Element;
      const auto matrix = [](const Block& block) {
        return reinterpret_cast<Element*>(block.get());
      };
      const auto call = [&](auto single, auto batched, auto... work) {
        auto* s = static_cast<RealOf<T>*>(args_.s);
        if (driver_ == Driver::kJacobi) {
          return single(solver_.handle(), CUSOLVER_EIG_MODE_VECTOR, economy(), args_.m, args_.n,
                        matrix(scratch_), args_.m, s, matrix(u_), args_.m, matrix(v_), args_.n,
                        work..., solver_.jacobi());
        }
        return batched(solver_.handle(), CUSOLVER_EIG_MODE_VECTOR, args_.m, args_.n,
                       matrix(scratch_), args_.m, s, matrix(u_), args_.m, matrix(v_), args_.n,
                       work..., solver_.jacobi(), args_.batch);
      };
      return solver_.RunTyped(
          args_.dtype, args_.batch,
          [&](int* length) { return call(Routines::kJacobiSize, Routines::kBatchedSize, length); },
          [&](void* work, int length, int* infos) {
            return call(Routines::kJacobi, Routines::kBatched, static_cast<Element*>(work), length,
                        infos);
          });
    });
  }

  // Marks the matrices for which U or V is not orthonormal, or a * V is not U * diag(s).
  absl::Status AddFlaws(std::vector<int>& flaws) const {
    const std::int64_t m = args_.m;
    const std::int64_t n = args_.n;
    const std::int64_t bytes = args_.batch * std::int64_t{sizeof(int)};
    TY_ASSIGN_OR_RETURN(const Block marks, stream_.device().Allocate(bytes, stream_));
    TY_RETURN_IF_ERROR(stream_.CopyFromHost(marks.get(), flaws.data(), bytes));
    const double epsilon = VisitRealFloat(ComponentType(args_.dtype), []<typename T>(T) -> double {
      return std::numeric_limits<T>::epsilon();
    });
    const ProductCheck check = {.dtype = args_.dtype,
                                .batch = args_.batch,
                                .products = scratch_.get(),
                                .tolerance = 3.5 * epsilon * std::sqrt(m + 16),
                                .flaws = reinterpret_cast<int*>(marks.get())};
    const auto multiply = [&](std::int64_t rows, std::int64_t columns, std::int64_t depth,
                              const GemmOperand& a, const GemmOperand& b) {
      return stream_.Gemm(
          {args_.dtype, args_.dtype, rows, columns, depth, args_.batch, a, b, scratch_.get()});
    };
    const GemmOperand u = {.data = u_.get(), .leading = m, .batch_stride = m * u_columns_};
    const GemmOperand v = {.data = v_.get(), .leading = n, .batch_stride = n * n};
    for (const auto& [factor, columns] : {std::pair{u, u_columns_}, {v, n}}) {
      GemmOperand adjoint = factor;
      adjoint.transpose = true;
      adjoint.conjugate = IsComplex(args_.dtype);
      TY_RETURN_IF_ERROR(multiply(columns, columns, factor.leading, adjoint, factor));
      TY_RETURN_IF_ERROR(Check(LaunchCheckIdentities(stream_.Activate(), check, columns)));
    }
    TY_RETURN_IF_ERROR(
        multiply(m, n, n, {.data = args_.a, .leading = m, .batch_stride = m * n}, v));
    TY_RETURN_IF_ERROR(Check(LaunchCheckScaledColumns(
        stream_.Activate(), check, {.n = n, .u = u, .s = args_.s, .perturbation = perturbation_})));
    return stream_.CopyToHost(flaws.data(), marks.get(), bytes);
  }

  CudaStream& stream_;
  Solver& solver_;
  const SvdArgs args_;
  const Driver driver_;
  const std::int64_t u_columns_;
  Block scratch_;  // The input, and then each product.
  Block u_;
  Block v_;
  double perturbation_ = 0;
};

}  // namespace

absl::StatusOr<bool> CudaStream::Svd(const SvdArgs& args) {
  TY_ASSIGN_OR_RETURN(Solver * solver, GetSolver());
  const Driver driver = ChooseDriver(args);
  // Within what a CUDA grid and cuSOLVER's 32-bit workspace can index.
  const std::int64_t step = driver == Driver::kBatchedJacobi ? 16384 : 1;
  for (std::int64_t first = 0; first < args.batch; first += step) {
    const SvdArgs part = PartOfBatch(args, first, std::min(step, args.batch - first));
    std::vector<int> flaws = {1};
    if (driver != Driver::kGesvd) {
      TY_ASSIGN_OR_RETURN(flaws, CheckedSvd(*this, *solver, part, driver).Run());
    }
    for (std::int64_t i = 0; i < part.batch; ++i) {
      TY_RETURN_IF_ERROR(CancellationStatus());
      if (flaws[i] == 0) continue;
      TY_ASSIGN_OR_RETURN(const bool converged, Gesvd(*solver, PartOfBatch(part, i, 1)));
      if (!converged) return false;
    }
  }
  return true;
}

}  // namespace tensoryard::cuda
