// Cholesky and QR.

#include <limits>

#include "engine/cuda/matrix_stacks.h"

namespace tensoryard::cuda {
namespace {

absl::Status CholeskyInBatches(CudaStream& stream, Solver& solver, const CholeskyArgs& args,
                               const Infos& infos) {
  TY_ASSIGN_OR_RETURN(const Block matrices,
                      Stack(args.a, args.dtype, args.n * args.n).Addresses(stream, args.batch));
  return ForEachBatch(stream, args.batch, [&](std::int64_t first, int count) {
    return VisitBlasType(args.dtype, [&]<typename T>(T) {
      return Check(Routines<T>::kPotrfBatched(solver.handle(), CUBLAS_FILL_MODE_LOWER, args.n,
                                              As<typename Routines<T>::Element*>(matrices) + first,
                                              args.n, infos.at(first), count));
    });
  });
}

absl::Status CholeskyOneByOne(Solver& solver, const CholeskyArgs& args, const Infos& infos) {
  const Stack a(args.a, args.dtype, args.n * args.n);
  const cudaDataType type = CudaType(args.dtype);
  const auto call = [&](auto routine, std::int64_t i, auto... rest) {
    return routine(solver.handle(), solver.params(), CUBLAS_FILL_MODE_LOWER, args.n, type, a[i],
                   args.n, type, rest...);
  };
  return solver.RunEach(
      args.batch, [&](auto... sizes) { return call(cusolverDnXpotrf_bufferSize, 0, sizes...); },
      [&](std::int64_t i, auto... work) {
        return call(cusolverDnXpotrf, i, work..., infos.at(i));
      });
}

absl::Status QrInBatches(CudaStream& stream, const QrArgs& args) {
  const std::int64_t bytes = args.batch * args.m * args.n * ItemSize(args.dtype);
  TY_ASSIGN_OR_RETURN(const Block scratch, stream.Scratch(args.wants_q ? 2 * bytes : bytes));
  return Check(LaunchHouseholder(stream.Activate(), args, scratch.get()));
}

absl::Status QrOneByOne(CudaStream& stream, const QrArgs& args) {
  if (constexpr int kLargestIndex = std::numeric_limits<int>::max();
      args.wants_q && args.m * args.n > kLargestIndex) {
    return InvalidArgument(
        "the Q of a %d by %d matrix has more elements than cuSOLVER can index (%d)", args.m, args.n,
        kLargestIndex);
  }
  TY_ASSIGN_OR_RETURN(Solver * solver, stream.GetSolver());
  // A QR cannot fail but for a bad argument, which the status tells of.
  TY_ASSIGN_OR_RETURN(const Infos unread, Infos::Create(stream, 1));
  TY_ASSIGN_OR_RETURN(const Block factors,
                      stream.Scratch(args.batch * args.n * ItemSize(args.dtype)));
  const Stack tau(factors.get(), args.dtype, args.n);
  const Stack a(args.a, args.dtype, args.m * args.n);
  const cudaDataType type = CudaType(args.dtype);
  const auto factor = [&](auto routine, std::int64_t i, auto... rest) {
    return routine(solver->handle(), solver->params(), args.m, args.n, type, a[i], args.m, type,
                   tau[i], type, rest...);
  };
  TY_RETURN_IF_ERROR(solver->RunEach(
      args.batch, [&](auto... sizes) { return factor(cusolverDnXgeqrf_bufferSize, 0, sizes...); },
      [&](std::int64_t i, auto... work) {
        return factor(cusolverDnXgeqrf, i, work..., unread.at(0));
      }));
  TY_RETURN_IF_ERROR(
      Check(LaunchCopyTriangle(stream.Activate(), {args.dtype, args.batch, args.n, /*lower=*/false,
                                                   args.r, args.a, args.m})));
  if (!args.wants_q) return absl::OkStatus();
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    using Pointer = typename Routines<T>::Element*;
    const auto form_q = [&](auto routine, std::int64_t i, auto... rest) {
      return routine(solver->handle(), args.m, args.n, args.n, static_cast<Pointer>(a[i]), args.m,
                     static_cast<Pointer>(tau[i]), rest...);
    };
    return solver->RunEachTyped(
        args.batch, args.dtype,
        [&](int* length) { return form_q(Routines<T>::kFormQSize, 0, length); },
        [&](std::int64_t i, void* work, int length) {
          return form_q(Routines<T>::kFormQ, i, static_cast<Pointer>(work), length, unread.at(0));
        });
  });
}

}  // namespace

absl::StatusOr<FirstFailure> CudaStream::Cholesky(const CholeskyArgs& args) {
  TY_ASSIGN_OR_RETURN(const Infos infos, Infos::Create(*this, args.batch));
  if (IsTiny(args.n)) {
    TY_RETURN_IF_ERROR(Check(LaunchTinyCholesky(Activate(), args, infos.at(0))));
    return infos.FirstNonzero();
  }
  TY_ASSIGN_OR_RETURN(Solver * solver, GetSolver());
  TY_RETURN_IF_ERROR(IsForBatchedRoutines(args.batch, args.n)
                         ? CholeskyInBatches(*this, *solver, args, infos)
                         : CholeskyOneByOne(*solver, args, infos));
  TY_RETURN_IF_ERROR(Check(LaunchCopyTriangle(
      Activate(), {args.dtype, args.batch, args.n, /*lower=*/true, args.a, args.a, args.n})));
  return infos.FirstNonzero();
}

absl::Status CudaStream::Qr(const QrArgs& args) {
  TY_ASSIGN_OR_RETURN(const Rescaling rescaling,
                      Rescaling::Apply(*this, args.batch, {args.a, args.dtype, args.m * args.n}));
  TY_RETURN_IF_ERROR(
      (IsForBatchedRoutines(args.batch, args.m) ? QrInBatches : QrOneByOne)(*this, args));
  return rescaling.Undo({args.r, args.dtype, args.n * args.n});
}

}  // namespace tensoryard::cuda
