#include <algorithm>
#include <cmath>

#include "engine/backend/thresholds.h"
#include "engine/cuda/matrix_stacks.h"

namespace tensoryard::cuda {
namespace {

cusolverEigMode_t JobOf(const EigenArgs& args) {
  return args.vectors == nullptr ? CUSOLVER_EIG_MODE_NOVECTOR : CUSOLVER_EIG_MODE_VECTOR;
}

// It overwrites `a` with the vectors, and adds to `infos` the matrices whose vectors are not
// orthonormal. cuSOLVER gives those, with wrong values, where the squares of a column underflow,
// as in a graded matrix or a matrix of ones. Nothing else shows that.
absl::Status HermitianEigen(CudaStream& stream, const EigenArgs& args, const Stack& values,
                            const Infos& infos) {
  TY_ASSIGN_OR_RETURN(Solver * solver, stream.GetSolver());
  const Stack a(args.a, args.dtype, args.n * args.n);
  const cudaDataType type = CudaType(args.dtype);
  const auto call = [&](auto routine, std::int64_t i, auto... rest) {
    return routine(solver->handle(), solver->params(), CUSOLVER_EIG_MODE_VECTOR,
                   CUBLAS_FILL_MODE_LOWER, args.n, type, a[i], args.n, CudaType(values.dtype),
                   values[i], type, rest...);
  };
  if (IsForBatchedRoutines(args.batch, args.n)) {
    // Its workspace is large for each matrix, however small that is.
    const std::int64_t step = Threshold(2048, 2);
    for (std::int64_t first = 0; first < args.batch; first += step) {
      const std::int64_t count = std::min(step, args.batch - first);
      TY_RETURN_IF_ERROR(solver->RunEach(
          1,
          [&](auto... sizes) {
            return call(cusolverDnXsyevBatched_bufferSize, first, sizes..., count);
          },
          [&](std::int64_t, auto... work) {
            return call(cusolverDnXsyevBatched, first, work..., infos.at(first), count);
          }));
    }
  } else {
    TY_RETURN_IF_ERROR(solver->RunEach(
        args.batch, [&](auto... sizes) { return call(cusolverDnXsyevd_bufferSize, 0, sizes...); },
        [&](std::int64_t i, auto... work) {
          return call(cusolverDnXsyevd, i, work..., infos.at(i));
        }));
  }
  Block products;
  if (args.vectors == nullptr) {
    TY_ASSIGN_OR_RETURN(products, stream.Scratch(args.batch * a.bytes_of_each));
  }
  const ProductCheck check = {args.dtype, args.batch,
                              products == nullptr ? args.vectors : products.get(),
                              8 * std::sqrt(args.n + 16) * EpsilonOf(args.dtype), infos.at(0)};
  TY_RETURN_IF_ERROR(CheckOrthonormal(
      stream, check, {.data = args.a, .leading = args.n, .batch_stride = args.n * args.n}, args.n));
  return args.vectors == nullptr
             ? absl::OkStatus()
             : stream.CopyBytes(args.vectors, args.a, args.batch * a.bytes_of_each);
}

absl::Status GeneralEigen(CudaStream& stream, const EigenArgs& args, const Stack& values,
                          const Infos& infos) {
  TY_ASSIGN_OR_RETURN(Solver * solver, stream.GetSolver());
  const Stack a(args.a, args.dtype, args.n * args.n);
  Block packed;
  if (args.vectors != nullptr && !IsComplex(args.dtype)) {
    TY_ASSIGN_OR_RETURN(packed, stream.Scratch(args.batch * a.bytes_of_each));
  }
  const Stack vectors(packed == nullptr ? args.vectors : packed.get(), args.dtype,
                      args.vectors == nullptr ? 0 : args.n * args.n);
  const cudaDataType type = CudaType(args.dtype);
  const auto call = [&](auto routine, std::int64_t i, auto... rest) {
    return routine(solver->handle(), solver->params(), CUSOLVER_EIG_MODE_NOVECTOR, JobOf(args),
                   args.n,                             //
                   type, a[i], args.n,                 //
                   CudaType(values.dtype), values[i],  //
                   type, nullptr, args.n,              //
                   type, vectors[i], args.n,           //
                   type, rest...);
  };
  TY_RETURN_IF_ERROR(solver->RunEach(
      args.batch, [&](auto... sizes) { return call(cusolverDnXgeev_bufferSize, 0, sizes...); },
      [&](std::int64_t i, auto... work) {
        return call(cusolverDnXgeev, i, work..., infos.at(i));
      }));
  return packed == nullptr ? absl::OkStatus()
                           : Check(LaunchUnpackEigenvectors(stream.Activate(), args, packed.get()));
}

}  // namespace

absl::StatusOr<FirstFailure> CudaStream::Eigen(const EigenArgs& args) {
  TY_ASSIGN_OR_RETURN(const Infos infos, Infos::Create(*this, args.batch));
  if (args.is_hermitian && args.n <= Threshold(kLargestJacobiMatrix, 3)) {
    TY_RETURN_IF_ERROR(Check(LaunchJacobiEigen(Activate(), args, infos.at(0))));
    return infos.FirstNonzero();
  }
  if (args.is_hermitian) {
    if (args.n > 24000) return absl::UnimplementedError("too large for cuSOLVER to index");
    // The other triangle must not decide the scale.
    TY_RETURN_IF_ERROR(Check(LaunchCopyTriangle(
        Activate(), {args.dtype, args.batch, args.n, /*lower=*/true, args.a, args.a, args.n})));
  }
  TY_ASSIGN_OR_RETURN(const Rescaling rescaling,
                      Rescaling::Apply(*this, args.batch, {args.a, args.dtype, args.n * args.n}));
  const Stack values(
      args.values,
      args.is_hermitian ? ComponentType(args.dtype) : Promote(args.dtype, DType::kComplex64),
      args.n);
  TY_RETURN_IF_ERROR(
      (args.is_hermitian ? HermitianEigen : GeneralEigen)(*this, args, values, infos));
  TY_RETURN_IF_ERROR(rescaling.Undo(values));
  TY_ASSIGN_OR_RETURN(const bool are_sound, infos.AreAllZero());
  if (!are_sound) return absl::UnimplementedError("cuSOLVER failed on a matrix");
  return std::nullopt;
}

}  // namespace tensoryard::cuda
