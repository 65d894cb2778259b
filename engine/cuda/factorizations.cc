// Cholesky and QR.

#include <limits>

#include "engine/cuda/cuda_stream.h"
#include "engine/cuda/kernels.h"

namespace tensoryard::cuda {

absl::StatusOr<bool> CudaStream::Cholesky(const CholeskyArgs& args) {
  for (std::int64_t i = 0; i < args.batch; ++i) {
    TY_RETURN_IF_ERROR(CancellationStatus());
    TY_ASSIGN_OR_RETURN(const bool factored,
                        CholeskyOfOne({args.dtype, args.n,
                                       static_cast<std::byte*>(args.a) +
                                           (i * args.n * args.n * ItemSize(args.dtype))}));
    if (!factored) return false;
  }
  return true;
}

absl::Status CudaStream::Qr(const QrArgs& args) {
  const std::int64_t row_bytes = args.n * ItemSize(args.dtype);
  for (std::int64_t i = 0; i < args.batch; ++i) {
    TY_RETURN_IF_ERROR(CancellationStatus());
    TY_RETURN_IF_ERROR(QrOfOne({args.dtype, args.m, args.n, args.wants_q,
                                static_cast<std::byte*>(args.a) + (i * args.m * row_bytes),
                                static_cast<std::byte*>(args.r) + (i * args.n * row_bytes)}));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CudaStream::CholeskyOfOne(const CholeskyArgs& args) {
  TY_ASSIGN_OR_RETURN(Solver * solver, GetSolver());
  const cudaDataType type = CudaType(args.dtype);
  const auto call = [&](auto routine, auto... workspaces) {
    return routine(solver->handle(), solver->params(), CUBLAS_FILL_MODE_LOWER, args.n, type, args.a,
                   args.n, type, workspaces...);
  };
  TY_ASSIGN_OR_RETURN(
      const int info,
      solver->Run([&](auto... sizes) { return call(cusolverDnXpotrf_bufferSize, sizes...); },
                  [&](auto... workspaces) { return call(cusolverDnXpotrf, workspaces...); }));
  TY_RETURN_IF_ERROR(Check(LaunchCopyTriangle(Activate(), {.dtype = args.dtype,
                                                           .n = args.n,
                                                           .lower = true,
                                                           .to = args.a,
                                                           .from = args.a,
                                                           .leading = args.n})));
  return info == 0;
}

absl::Status CudaStream::QrOfOne(const QrArgs& args) {
  if (constexpr int kLargestIndex = std::numeric_limits<int>::max();
      args.wants_q && args.m * args.n > kLargestIndex) {
    return InvalidArgument(
        "the Q of a %d by %d matrix has more elements than cuSOLVER can index (%d)", args.m, args.n,
        kLargestIndex);
  }
  TY_ASSIGN_OR_RETURN(Solver * solver, GetSolver());
  TY_ASSIGN_OR_RETURN(const Block tau, device().Allocate(args.n * ItemSize(args.dtype), *this));
  const cudaDataType type = CudaType(args.dtype);
  const auto factor = [&](auto routine, auto... workspaces) {
    return routine(solver->handle(), solver->params(), args.m, args.n, type, args.a, args.m, type,
                   tau.get(), type, workspaces...);
  };
  TY_RETURN_IF_ERROR(
      solver
          ->Run([&](auto... sizes) { return factor(cusolverDnXgeqrf_bufferSize, sizes...); },
                [&](auto... workspaces) { return factor(cusolverDnXgeqrf, workspaces...); })
          .status());
  TY_RETURN_IF_ERROR(Check(LaunchCopyTriangle(Activate(), {.dtype = args.dtype,
                                                           .n = args.n,
                                                           .lower = false,
                                                           .to = args.r,
                                                           .from = args.a,
                                                           .leading = args.m})));
  if (!args.wants_q) return absl::OkStatus();

  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    using Element = typename Cusolver<T>::Element;
    const auto form_q = [&](auto routine, auto... rest) {
      return routine(solver->handle(), args.m, args.n, args.n, static_cast<Element*>(args.a),
                     args.m, reinterpret_cast<const Element*>(tau.get()), rest...);
    };
    const auto run = [&](void* work, int length, int* info) {
      return form_q(Cusolver<T>::kFormQ, static_cast<Element*>(work), length, info);
    };
    return solver
        ->RunTyped(
            args.dtype, 1, [&](int* length) { return form_q(Cusolver<T>::kFormQSize, length); },
            run)
        .status();
  });
}

}  // namespace tensoryard::cuda
