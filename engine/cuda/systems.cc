// Linear systems and determinants, by LU or by substitution.

#include "engine/cuda/matrix_stacks.h"

namespace tensoryard::cuda {
namespace {

cublasOperation_t OperationOn(const SquareStack& a) {
  return a.by_rows ? CUBLAS_OP_T : CUBLAS_OP_N;
}

bool IsSolvedInBatches(const SolveArgs& args) {
  return IsForBatchedRoutines(args.a.batch, args.a.n) && args.columns <= 16 * args.a.batch;
}

// The LU of each matrix as it lies, which for one that lies by rows is the transpose.
class LuStack {
 public:
  LuStack(CudaStream& stream, const SquareStack& a, bool is_batched)
      : stream_(stream), a_(a), is_batched_(is_batched) {}

  absl::Status Factor(const Infos& infos) {
    const std::int64_t bytes = a_.batch * a_.n * a_.n * ItemSize(a_.dtype);
    TY_ASSIGN_OR_RETURN(factors_, stream_.Scratch(bytes));
    TY_ASSIGN_OR_RETURN(exchanges_, stream_.Scratch(a_.batch * a_.n * (is_batched_ ? 4 : 8)));
    TY_RETURN_IF_ERROR(stream_.CopyBytes(factors_.get(), a_.data, bytes));
    return is_batched_ ? FactorInBatches(infos) : FactorOneByOne(infos);
  }

  absl::Status Solve(const Stack& x, std::int64_t columns) const {
    return is_batched_ ? SolveInBatches(x, columns) : SolveOneByOne(x, columns);
  }

  absl::Status WritePivots(void* out, const Infos& infos) const {
    return Check(LaunchPivots(stream_.Activate(), {a_, out},
                              {factors_.get(), !is_batched_, exchanges_.get()}, infos.at(0)));
  }

 private:
  Stack factors() const { return {factors_.get(), a_.dtype, a_.n * a_.n}; }
  template <typename Integer>
  Integer* ExchangesOf(std::int64_t i) const {
    return As<Integer>(exchanges_) + (i * a_.n);
  }

  absl::Status FactorInBatches(const Infos& infos) {
    TY_ASSIGN_OR_RETURN(cublasHandle_t blas, stream_.Blas(CUBLAS_POINTER_MODE_HOST));
    TY_ASSIGN_OR_RETURN(addresses_, factors().Addresses(stream_, a_.batch));
    return ForEachBatch(stream_, a_.batch, [&](std::int64_t first, int count) {
      return VisitBlasType(a_.dtype, [&]<typename T>(T) {
        return Check(Routines<T>::kGetrfBatched(
            blas, a_.n, As<typename Routines<T>::Element*>(addresses_) + first, a_.n,
            ExchangesOf<int>(first), infos.at(first), count));
      });
    });
  }

  absl::Status FactorOneByOne(const Infos& infos) const {
    TY_ASSIGN_OR_RETURN(Solver * solver, stream_.GetSolver());
    const cudaDataType type = CudaType(a_.dtype);
    const auto call = [&](auto routine, std::int64_t i, auto... rest) {
      return routine(solver->handle(), solver->params(), a_.n, a_.n, type, factors()[i], a_.n,
                     rest...);
    };
    return solver->RunEach(
        a_.batch,
        [&](auto... sizes) { return call(cusolverDnXgetrf_bufferSize, 0, type, sizes...); },
        [&](std::int64_t i, auto... work) {
          return call(cusolverDnXgetrf, i, ExchangesOf<std::int64_t>(i), type, work...,
                      infos.at(i));
        });
  }

  absl::Status SolveInBatches(const Stack& x, std::int64_t columns) const {
    TY_ASSIGN_OR_RETURN(cublasHandle_t blas, stream_.Blas(CUBLAS_POINTER_MODE_HOST));
    TY_ASSIGN_OR_RETURN(const Block sides, x.Addresses(stream_, a_.batch));
    return ForEachBatch(stream_, a_.batch, [&](std::int64_t first, int count) {
      return VisitBlasType(a_.dtype, [&]<typename T>(T) {
        using Pointer = typename Routines<T>::Element*;
        int info = 0;  // It is on the host, and says no more than the status does.
        return Check(Routines<T>::kGetrsBatched(
            blas, OperationOn(a_), a_.n, columns, As<Pointer>(addresses_) + first, a_.n,
            ExchangesOf<int>(first), As<Pointer>(sides) + first, a_.n, &info, count));
      });
    });
  }

  absl::Status SolveOneByOne(const Stack& x, std::int64_t columns) const {
    TY_ASSIGN_OR_RETURN(Solver * solver, stream_.GetSolver());
    TY_ASSIGN_OR_RETURN(const Infos unread, Infos::Create(stream_, 1));
    const cudaDataType type = CudaType(a_.dtype);
    for (std::int64_t i = 0; i < a_.batch; ++i) {
      TY_RETURN_IF_ERROR(stream_.CancellationStatus());
      TY_RETURN_IF_ERROR(Check(cusolverDnXgetrs(
          solver->handle(), solver->params(), OperationOn(a_), a_.n, columns, type, factors()[i],
          a_.n, ExchangesOf<std::int64_t>(i), type, x[i], a_.n, unread.at(0))));
    }
    return absl::OkStatus();
  }

  CudaStream& stream_;
  const SquareStack a_;
  const bool is_batched_;
  Block factors_;
  Block exchanges_;
  Block addresses_;
};

template <typename T>
absl::Status SubstituteAs(CudaStream& stream, const SolveArgs& args) {
  using Pointer = typename Routines<T>::Element*;
  const std::int64_t n = args.a.n;
  const Stack a(const_cast<void*>(args.a.data), args.a.dtype, n * n);
  const Stack x(args.x, args.a.dtype, n * args.columns);
  TY_ASSIGN_OR_RETURN(cublasHandle_t blas, stream.Blas(CUBLAS_POINTER_MODE_HOST));
  const auto call = [&, one = BlasScalar<T>({1, 0})](auto routine, auto triangles, auto sides,
                                                     auto... count) {
    const bool lies_lower = (args.form == SolveArgs::Form::kLower) != args.a.by_rows;
    return Check(routine(
        blas, CUBLAS_SIDE_LEFT, lies_lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
        OperationOn(args.a), args.has_unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, n,
        args.columns, &one, triangles, n, sides, n, count...));
  };
  if (!IsSolvedInBatches(args)) {
    for (std::int64_t i = 0; i < args.a.batch; ++i) {
      TY_RETURN_IF_ERROR(stream.CancellationStatus());
      TY_RETURN_IF_ERROR(
          call(Routines<T>::kTrsm, static_cast<Pointer>(a[i]), static_cast<Pointer>(x[i])));
    }
    return absl::OkStatus();
  }
  TY_ASSIGN_OR_RETURN(const Block triangles, a.Addresses(stream, args.a.batch));
  TY_ASSIGN_OR_RETURN(const Block sides, x.Addresses(stream, args.a.batch));
  return ForEachBatch(stream, args.a.batch, [&](std::int64_t first, int count) {
    return call(Routines<T>::kTrsmBatched, As<Pointer>(triangles) + first,
                As<Pointer>(sides) + first, count);
  });
}

absl::Status Substitute(CudaStream& stream, const SolveArgs& args) {
  return VisitBlasType(args.a.dtype, [&]<typename T>(T) { return SubstituteAs<T>(stream, args); });
}

}  // namespace

absl::StatusOr<FirstFailure> CudaStream::Solve(const SolveArgs& args) {
  TY_ASSIGN_OR_RETURN(const Infos infos, Infos::Create(*this, args.a.batch));
  if (IsTiny(args.a.n) && args.columns <= kMostTinySides) {
    TY_RETURN_IF_ERROR(Check(LaunchTinySolve(Activate(), args, infos.at(0))));
    return infos.FirstNonzero();
  }
  if (args.form == SolveArgs::Form::kGeneral) {
    LuStack lu(*this, args.a, IsSolvedInBatches(args));
    TY_RETURN_IF_ERROR(lu.Factor(infos));
    // The row exchanges of a singular matrix may lead anywhere.
    TY_ASSIGN_OR_RETURN(const FirstFailure singular, infos.FirstNonzero());
    if (!singular)
      TY_RETURN_IF_ERROR(lu.Solve({args.x, args.a.dtype, args.a.n * args.columns}, args.columns));
    return singular;
  }
  TY_RETURN_IF_ERROR(Substitute(*this, args));
  if (args.has_unit_diagonal) return std::nullopt;
  TY_RETURN_IF_ERROR(Check(LaunchFindZeroPivots(Activate(), args.a, infos.at(0))));
  return infos.FirstNonzero();
}

absl::Status CudaStream::Pivots(const PivotArgs& args) {
  if (IsTiny(args.a.n)) return Check(LaunchTinyPivots(Activate(), args));
  TY_ASSIGN_OR_RETURN(const Infos infos, Infos::Create(*this, args.a.batch));
  LuStack lu(*this, args.a, IsForBatchedRoutines(args.a.batch, args.a.n));
  TY_RETURN_IF_ERROR(lu.Factor(infos));
  return lu.WritePivots(args.out, infos);
}

}  // namespace tensoryard::cuda
