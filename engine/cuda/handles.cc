#include "engine/cuda/handles.h"

namespace tensoryard::cuda {
namespace {

absl::Status Failure(bool out_of_memory, std::string_view library, std::string_view what) {
  const std::string message = absl::StrFormat("%s failed: %s", library, what);
  if (!out_of_memory) return absl::InternalError(message);
  return WithKind(absl::ResourceExhaustedError(message), ErrorKind::kMemoryPressure);
}

}  // namespace

absl::Status Check(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  // Or this thread's next launch would report it again.
  cudaGetLastError();
  return Failure(error == cudaErrorMemoryAllocation, "CUDA", cudaGetErrorString(error));
}

absl::Status Check(cublasStatus_t error) {
  if (error == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return Failure(error == CUBLAS_STATUS_ALLOC_FAILED, "cuBLAS", cublasGetStatusString(error));
}

absl::Status Check(cusolverStatus_t error) {
  if (error == CUSOLVER_STATUS_SUCCESS) return absl::OkStatus();
  return Failure(error == CUSOLVER_STATUS_ALLOC_FAILED, "cuSOLVER",
                 absl::StrFormat("status %d", static_cast<int>(error)));
}

absl::Status Check(cufftResult error) {
  if (error == CUFFT_SUCCESS) return absl::OkStatus();
  return Failure(error == CUFFT_ALLOC_FAILED, "cuFFT",
                 absl::StrFormat("status %d", static_cast<int>(error)));
}

absl::Status Record(OwnedEvent& event, cudaStream_t stream, unsigned flags) {
  TY_RETURN_IF_ERROR(Ensure(event, cudaEventCreateWithFlags, flags));
  return Check(cudaEventRecord(event.get(), stream));
}

cudaDataType CudaType(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return CUDA_R_16F;
    case DType::kBFloat16: return CUDA_R_16BF;
    case DType::kFloat32: return CUDA_R_32F;
    case DType::kFloat64: return CUDA_R_64F;
    case DType::kComplex64: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
}

}  // namespace tensoryard::cuda
