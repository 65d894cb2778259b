#pragma once

// Kernels for stacks of tiny matrices, with a matrix in each lane of a vector. At these sizes
// a call to BLAS or LAPACK takes longer than its arithmetic does.

#include "engine/backend/kernel_args.h"
#include "engine/backend/matrix_args.h"

namespace tensoryard::cpu {

// The most elements that any one matrix may have.
inline constexpr std::int64_t kTinyElements = 576;

// Each does the work of the matching Stream kernel, for `count` matrices from `first` on.
struct TinyKernels {
  template <typename Args>
  using Kernel = FirstFailure (*)(const Args& args, std::int64_t first, std::int64_t count);

  Kernel<GemmArgs> multiply;
  Kernel<SolveArgs> solve;
  Kernel<PivotArgs> pivots;
  Kernel<CholeskyArgs> cholesky;
  Kernel<QrArgs> qr;
  Kernel<EigenArgs> hermitian_eigen;
};

// Returns the kernels for a stack whose largest matrix has `elements` elements. Kernels that do not
// suit the stack are null.
TinyKernels TinyKernelsFor(DType dtype, std::int64_t batch, std::int64_t elements);

}  // namespace tensoryard::cpu
