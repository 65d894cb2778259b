#pragma once

// Queues our own factorizations of small matrices, and the kernels that go before and after the
// libraries'. Matrices are dense and column-major, and a batch has no gaps.

#include <cuda_runtime_api.h>

#include <cstdint>

#include "engine/backend/kernel_args.h"
#include "engine/backend/matrix_args.h"

namespace tensoryard::cuda {

// In these functions, `infos` starts out as zeros, and gets a 1 for each matrix that fails.

inline constexpr int kLargestTinyMatrix = 8;
inline constexpr int kMostTinySides = 16;
cudaError_t LaunchTinySolve(cudaStream_t stream, const SolveArgs& args, int* infos);
cudaError_t LaunchTinyPivots(cudaStream_t stream, const PivotArgs& args);
cudaError_t LaunchTinyCholesky(cudaStream_t stream, const CholeskyArgs& args, int* infos);

// These take matrices of any scale, and leave them as they are.
inline constexpr int kLargestJacobiMatrix = 32;
cudaError_t LaunchJacobiEigen(cudaStream_t stream, const EigenArgs& args, int* infos);
cudaError_t LaunchJacobiSvd(cudaStream_t stream, const SvdArgs& args, int* infos);

// It takes up to 256 rows, and scratch memory of the matrices' size, or twice that for Q.
cudaError_t LaunchHouseholder(cudaStream_t stream, const QrArgs& args, void* scratch);

// to[i] = first + i * bytes
cudaError_t LaunchAddresses(cudaStream_t stream, void** to, std::int64_t count, void* first,
                            std::int64_t bytes);

// A summary of LAPACK's `info` codes for a batch. It must start out as zeros.
struct InfoSummary {
  int has_failure;
  int refused_argument;
};
cudaError_t LaunchSummarizeInfos(cudaStream_t stream, const int* infos, std::int64_t count,
                                 InfoSummary* summary);

// Scales each of `batch` arrays of reals by the power of two that brings a matrix with these
// extremes into a safe range, or, with `undoes`, by its inverse.
struct ScaleArgs {
  DType dtype;
  std::int64_t batch;
  std::int64_t length;
  bool undoes;
  const void* largest;
  const void* least;
  void* values;
};
cudaError_t LaunchScale(cudaStream_t stream, const ScaleArgs& args);

// Fills each n by n `to` with one triangle of `from`, and zeros. They may be the same matrices. A
// lower triangle gets a real diagonal.
struct TriangleArgs {
  DType dtype;
  std::int64_t batch;
  std::int64_t n;
  bool lower;
  void* to;
  const void* from;
  std::int64_t rows;  // The number of rows of `from`, which has n columns.
};
cudaError_t LaunchCopyTriangle(cudaStream_t stream, const TriangleArgs& args);
// Writes the adjoint of an n by n matrix.
cudaError_t LaunchAdjoint(cudaStream_t stream, DType dtype, std::int64_t n, void* to,
                          const void* from);

// Sets the info of each matrix that has a zero on its diagonal.
cudaError_t LaunchFindZeroPivots(cudaStream_t stream, const SquareStack& a, int* infos);
// The results of getrf.
struct LuFactors {
  const void* factors;
  bool has_wide_exchanges;  // Whether `exchanges` holds int64 rather than int32.
  const void* exchanges;    // The pivot rows, counted from 1.
};
// Writes the pivots from the factors. A matrix whose info is not zero is singular.
cudaError_t LaunchPivots(cudaStream_t stream, const PivotArgs& args, const LuFactors& lu,
                         const int* infos);

// Builds complex eigenvectors from the packed real ones of real matrices, in which a pair of
// conjugate eigenvalues shares two columns.
cudaError_t LaunchUnpackEigenvectors(cudaStream_t stream, const EigenArgs& args,
                                     const void* packed);

// The arguments of the checks below. Each sets flaws[i] to 1 if an element of product i is wrong by
// more than the tolerance.
struct ProductCheck {
  DType dtype;
  std::int64_t batch;
  void* products;
  double tolerance;
  int* flaws;
};
cudaError_t LaunchCheckIdentities(cudaStream_t stream, const ProductCheck& check, std::int64_t n);
// The products should be the first `n` columns of `u`, times the descending `s`. Their errors, and
// the perturbation, are measured against the largest of `s`.
struct ScaledColumns {
  std::int64_t n;
  GemmOperand u;
  const void* s;
  double perturbation;
};
cudaError_t LaunchCheckScaledColumns(cudaStream_t stream, const ProductCheck& check,
                                     const ScaledColumns& columns);

}  // namespace tensoryard::cuda
