#include "engine/core/element_cast.h"
#include "engine/cuda/cuda_stream.h"
#include "engine/cuda/kernels.h"

namespace tensoryard::cuda {
namespace {

// cuBLAS's routines by element type. The plain names are macros for these.
template <typename T>
struct Cublas;
template <>
struct Cublas<float> {
  using Element = float;
  static constexpr auto kDot = cublasSdot_v2_64;
  static constexpr auto kGemv = cublasSgemv_v2_64;
  static constexpr auto kTrsm = cublasStrsm_v2_64;
};
template <>
struct Cublas<double> {
  using Element = double;
  static constexpr auto kDot = cublasDdot_v2_64;
  static constexpr auto kGemv = cublasDgemv_v2_64;
  static constexpr auto kTrsm = cublasDtrsm_v2_64;
};
template <>
struct Cublas<Complex<float>> {
  using Element = cuComplex;
  static constexpr auto kDot = cublasCdotu_v2_64;
  static constexpr auto kGemv = cublasCgemv_v2_64;
  static constexpr auto kTrsm = cublasCtrsm_v2_64;
};
template <>
struct Cublas<Complex<double>> {
  using Element = cuDoubleComplex;
  static constexpr auto kDot = cublasZdotu_v2_64;
  static constexpr auto kGemv = cublasZgemv_v2_64;
  static constexpr auto kTrsm = cublasZtrsm_v2_64;
};

template <typename T>
auto BlasScalar(Complex<double> value) {
  return BitsAs<typename Cublas<T>::Element>(Cast<T>(value));
}

cublasOperation_t Operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

cublasOperation_t Operation(const GemmOperand& operand) {
  return operand.conjugate ? CUBLAS_OP_C : Operation(operand.transpose);
}

bool BlasTakes(DType accumulator, DType input) {
  return input == accumulator && accumulator != DType::kInt64;
}

}  // namespace

absl::StatusOr<cublasHandle_t> CudaStream::Blas(cublasPointerMode_t mode) {
  cudaStream_t stream = Activate();
  if (blas_ == nullptr) {
    // The default math mode leaves TF32 and emulation off.
    decltype(blas_) handle;
    TY_RETURN_IF_ERROR(Ensure(handle, cublasCreate));
    TY_RETURN_IF_ERROR(Check(cublasSetStream(handle.get(), stream)));
    blas_ = std::move(handle);
  }
  TY_RETURN_IF_ERROR(Check(cublasSetPointerMode(blas_.get(), mode)));
  return blas_.get();
}

absl::Status CudaStream::Dot(const DotArgs& args) {
  if (!BlasTakes(args.accumulator, args.input_dtype)) {
    TY_ASSIGN_OR_RETURN(const Block scratch, device().Allocate(kProductScratchBytes, *this));
    return Check(LaunchDot(Activate(), args, scratch.get()));
  }
  // With the result on the device, the call does not block.
  TY_ASSIGN_OR_RETURN(cublasHandle_t handle, Blas(CUBLAS_POINTER_MODE_DEVICE));
  return VisitBlasType(args.accumulator, [&]<typename T>(T) {
    using Element = typename Cublas<T>::Element;
    return Check(Cublas<T>::kDot(handle, args.count, static_cast<const Element*>(args.x), 1,
                                 static_cast<const Element*>(args.y), 1,
                                 static_cast<Element*>(args.out)));
  });
}

absl::Status CudaStream::Gemv(const GemvArgs& args) {
  // With alpha = 0, BLAS would not read the matrix, and so would not pass its NaN on.
  if (!BlasTakes(args.accumulator, args.matrix_dtype) || args.alpha == Complex<double>{}) {
    TY_ASSIGN_OR_RETURN(const Block scratch, device().Allocate(kProductScratchBytes, *this));
    return Check(LaunchGemv(Activate(), args, scratch.get()));
  }
  TY_ASSIGN_OR_RETURN(cublasHandle_t handle, Blas(CUBLAS_POINTER_MODE_HOST));
  return VisitBlasType(args.accumulator, [&]<typename T>(T) {
    using Element = typename Cublas<T>::Element;
    const Element alpha = BlasScalar<T>(args.alpha);
    const Element beta = BlasScalar<T>(args.beta);
    return Check(Cublas<T>::kGemv(handle, Operation(args.transpose), args.rows, args.columns,
                                  &alpha, static_cast<const Element*>(args.a), args.lda,
                                  static_cast<const Element*>(args.x), 1, &beta,
                                  static_cast<Element*>(args.y), 1));
  });
}

absl::Status CudaStream::Gemm(const GemmArgs& args) {
  if (args.accumulator == DType::kInt64) return Check(LaunchIntegerGemm(Activate(), args));
  TY_ASSIGN_OR_RETURN(cublasHandle_t handle, Blas(CUBLAS_POINTER_MODE_HOST));
  const cudaDataType input = CudaType(args.input_dtype);
  const cublasComputeType_t compute =
      ComponentType(args.accumulator) == DType::kFloat32 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;
  // The scalars have the result's type.
  return VisitBlasType(args.accumulator, [&]<typename T>(T) {
    const auto one = BlasScalar<T>({1, 0});
    const auto zero = BlasScalar<T>({0, 0});
    return Check(cublasGemmStridedBatchedEx_64(
        handle, Operation(args.a), Operation(args.b), args.m, args.n, args.k, &one, args.a.data,
        input, args.a.leading, args.a.batch_stride, args.b.data, input, args.b.leading,
        args.b.batch_stride, &zero, args.c, CudaType(args.accumulator), args.m, args.m * args.n,
        args.batch, compute, CUBLAS_GEMM_DEFAULT));
  });
}

absl::Status CudaStream::SolveLower(const SolveLowerArgs& args) {
  TY_ASSIGN_OR_RETURN(cublasHandle_t handle, Blas(CUBLAS_POINTER_MODE_HOST));
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    using Element = typename Cublas<T>::Element;
    const Element one = BlasScalar<T>({1, 0});
    return Check(Cublas<T>::kTrsm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N,
                                  CUBLAS_DIAG_NON_UNIT, args.n, args.columns, &one,
                                  static_cast<const Element*>(args.lower), args.n,
                                  static_cast<Element*>(args.b), args.n));
  });
}

}  // namespace tensoryard::cuda
