#include "engine/backend/thresholds.h"
#include "engine/cuda/cuda_stream.h"
#include "engine/cuda/routines.h"

namespace tensoryard::cuda {
namespace {

cublasOperation_t Operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

cublasOperation_t Operation(const GemmOperand& operand) {
  return operand.conjugate ? CUBLAS_OP_C : Operation(operand.transpose);
}

// In single precision, cuBLAS's plain sums of more terms than this could miss our error bound.
bool BlasTakes(DType accumulator, DType input, std::int64_t depth) {
  constexpr std::int64_t kDeepest = 32 * kKiB;
  return input == accumulator && accumulator != DType::kInt64 &&
         (depth <= kDeepest || ComponentType(accumulator) == DType::kFloat64);
}

bool IsTooNarrowForTiles(const GemmArgs& args) {
  const std::int64_t most = Threshold(8, 2);
  return args.input_dtype == args.accumulator && args.k <= most && std::min(args.m, args.n) <= most;
}

// A smaller matrix is read in less time than threads take to hand their work over.
bool IsWorthSharing(const GemvArgs& args) {
  return IsRealFloat(args.accumulator) && args.beta == Complex<double>{} &&
         !(args.alpha == Complex<double>{}) && args.lda >= args.rows &&
         args.rows * args.columns >= Threshold(256 * kMiB, kKiB) / ItemSize(args.matrix_dtype);
}

}  // namespace

absl::StatusOr<cublasHandle_t> CudaStream::Blas(cublasPointerMode_t mode) {
  cudaStream_t stream = Activate();
  if (blas_ == nullptr) {
    decltype(blas_) handle;
    TY_RETURN_IF_ERROR(Ensure(handle, cublasCreate));
    TY_RETURN_IF_ERROR(Check(cublasSetStream(handle.get(), stream)));
    // This leaves TF32 and emulation off, and keeps the partial sums of a 16-bit result in float32.
    TY_RETURN_IF_ERROR(
        Check(cublasSetMathMode(handle.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)));
    blas_ = std::move(handle);
  }
  TY_RETURN_IF_ERROR(Check(cublasSetPointerMode(blas_.get(), mode)));
  return blas_.get();
}

absl::Status CudaStream::Dot(const DotArgs& args) {
  if (!BlasTakes(args.accumulator, args.input_dtype, args.count)) {
    TY_ASSIGN_OR_RETURN(const Block scratch, Scratch(ProductScratchBytes(args)));
    return Check(LaunchDot(Activate(), args, scratch.get()));
  }
  // With the result on the device, the call does not block.
  TY_ASSIGN_OR_RETURN(cublasHandle_t handle, Blas(CUBLAS_POINTER_MODE_DEVICE));
  return VisitBlasType(args.accumulator, [&]<typename T>(T) {
    using Element = typename Routines<T>::Element;
    return Check(Routines<T>::kDot(handle, args.count, static_cast<const Element*>(args.x), 1,
                                   static_cast<const Element*>(args.y), 1,
                                   static_cast<Element*>(args.out)));
  });
}

absl::Status CudaStream::Gemv(const GemvArgs& args) {
  const auto launch = [&](std::span<const GemvArgs* const> products) -> absl::Status {
    TY_ASSIGN_OR_RETURN(const Block scratch,
                        Scratch(ProductScratchBytes(args) * std::ssize(products)));
    return Check(LaunchGemv(Activate(), products, scratch.get()));
  };
  if (IsWorthSharing(args)) return shared_.passes.Join(Activate(), account(), args, launch);
  // With alpha = 0, BLAS would not read the matrix, and so would not pass its NaN on. It also
  // refuses columns that overlap, and is slow on very short sums.
  const std::int64_t depth = args.transpose ? args.rows : args.columns;
  if (!BlasTakes(args.accumulator, args.matrix_dtype, depth) || depth <= Threshold(8, 2) ||
      args.alpha == Complex<double>{} || args.lda < args.rows) {
    return launch(std::array{&args});
  }
  TY_ASSIGN_OR_RETURN(cublasHandle_t handle, Blas(CUBLAS_POINTER_MODE_HOST));
  return VisitBlasType(args.accumulator, [&]<typename T>(T) {
    using Element = typename Routines<T>::Element;
    const Element alpha = BlasScalar<T>(args.alpha);
    const Element beta = BlasScalar<T>(args.beta);
    return Check(Routines<T>::kGemv(handle, Operation(args.transpose), args.rows, args.columns,
                                    &alpha, static_cast<const Element*>(args.a), args.lda,
                                    static_cast<const Element*>(args.x), 1, &beta,
                                    static_cast<Element*>(args.y), 1));
  });
}

absl::Status CudaStream::Gemm(const GemmArgs& args) {
  if (args.accumulator == DType::kInt64 || IsTooNarrowForTiles(args))
    return Check(LaunchDirectGemm(Activate(), args));
  // The products of the ranges take a quarter of the memory that an operand does, at most.
  const std::int64_t range = std::max<std::int64_t>(256, 4 * std::min(args.m, args.n));
  const bool is_single =
      args.input_dtype == DType::kFloat32 || args.input_dtype == DType::kComplex64;
  constexpr std::int64_t kLargestSplitBatch = 64;
  if (!is_single || args.k < 4 * range || args.batch > kLargestSplitBatch) return PlainGemm(args);
  for (std::int64_t i = 0; i < args.batch; ++i) TY_RETURN_IF_ERROR(GemmByRanges(args, i, range));
  return absl::OkStatus();
}

absl::Status CudaStream::GemmByRanges(const GemmArgs& args, std::int64_t index,
                                      std::int64_t range) {
  const std::int64_t width = ItemSize(args.accumulator);
  const std::int64_t outputs = args.m * args.n;
  const std::int64_t ranges = CeilDiv(args.k, range);
  TY_ASSIGN_OR_RETURN(const Block products, Scratch(ranges * outputs * width));
  const auto multiply = [&](std::int64_t first, std::int64_t count, std::int64_t depth) {
    GemmArgs part = args;
    part.k = depth;
    part.batch = count;
    part.a.data = static_cast<const std::byte*>(args.a.data) +
                  (args.a.Offset(index, 0, first * range) * width);
    part.b.data = static_cast<const std::byte*>(args.b.data) +
                  (args.b.Offset(index, first * range, 0) * width);
    part.a.batch_stride = args.a.Offset(0, 0, range);
    part.b.batch_stride = args.b.Offset(0, range, 0);
    part.c = products.get() + (first * outputs * width);
    return PlainGemm(part);
  };
  TY_RETURN_IF_ERROR(multiply(0, args.k / range, range));
  if (args.k % range != 0) TY_RETURN_IF_ERROR(multiply(ranges - 1, 1, args.k % range));
  const ReduceArgs sums = {.reduction = Reduction::kSum,
                           .outer = 1,
                           .length = ranges,
                           .inner = outputs,
                           .terms = DenseValues(args.accumulator, products.get(), ranges * outputs),
                           .out_dtype = args.accumulator,
                           .out = static_cast<std::byte*>(args.c) + (index * outputs * width)};
  return Reduce(sums);
}

absl::Status CudaStream::PlainGemm(const GemmArgs& args) {
  TY_ASSIGN_OR_RETURN(cublasHandle_t handle, Blas(CUBLAS_POINTER_MODE_HOST));
  const cudaDataType input = CudaType(args.input_dtype);
  const cublasComputeType_t compute =
      ComponentType(args.accumulator) == DType::kFloat32 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;
  // cuBLAS may take an odd stride as misalignment, even where there is no second matrix.
  const auto stride = [&](std::int64_t given) { return args.batch == 1 ? 0 : given; };
  // The scalars have the accumulator's type.
  return VisitBlasType(args.accumulator, [&]<typename T>(T) {
    const auto one = BlasScalar<T>({1, 0});
    const auto zero = BlasScalar<T>({0, 0});
    return Check(cublasGemmStridedBatchedEx_64(
        handle, Operation(args.a), Operation(args.b), args.m, args.n, args.k, &one, args.a.data,
        input, args.a.leading, stride(args.a.batch_stride), args.b.data, input, args.b.leading,
        stride(args.b.batch_stride), &zero, args.c,
        args.narrows ? input : CudaType(args.accumulator), args.m, stride(args.m * args.n),
        args.batch, compute, CUBLAS_GEMM_DEFAULT));
  });
}

}  // namespace tensoryard::cuda
