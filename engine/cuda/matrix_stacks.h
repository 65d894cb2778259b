#pragma once

// What the factorizations of stacks of matrices share.

#include <vector>

#include "engine/cuda/cuda_stream.h"
#include "engine/cuda/matrix_kernels.h"
#include "engine/cuda/routines.h"

namespace tensoryard::cuda {

// Equally large arrays, one after another.
struct Stack {
  Stack(void* data, DType dtype, std::int64_t elements_of_each)
      : data(static_cast<std::byte*>(data)),
        dtype(dtype),
        bytes_of_each(elements_of_each * ItemSize(dtype)) {}

  void* operator[](std::int64_t i) const { return data + (i * bytes_of_each); }
  // Builds, on the device, the array of pointers that a batched routine takes.
  absl::StatusOr<Block> Addresses(CudaStream& stream, std::int64_t count) const;

  std::byte* data;
  DType dtype;
  std::int64_t bytes_of_each;
};

// Whether one thread should take each matrix.
bool IsTiny(std::int64_t side);
// Whether the batched routines suit a stack. They give a matrix one block of threads.
bool IsForBatchedRoutines(std::int64_t batch, std::int64_t side);
// Calls `run(first, count)` for parts of a stack that are small enough for a batched routine's
// grid.
absl::Status ForEachBatch(Stream& stream, std::int64_t batch,
                          absl::FunctionRef<absl::Status(std::int64_t, int)> run);

// LAPACK's `info` for each matrix, on the device. They start out as zeros.
class Infos {
 public:
  static absl::StatusOr<Infos> Create(CudaStream& stream, std::int64_t count);

  int* at(std::int64_t i) const { return As<int>(block_) + i; }
  // These three wait for the stream. The first two fail if a routine refused an argument.
  absl::StatusOr<bool> AreAllZero() const;
  absl::StatusOr<FirstFailure> FirstNonzero() const;
  absl::StatusOr<std::vector<int>> Read() const;

 private:
  Infos(CudaStream& stream, std::int64_t count, Block block)
      : stream_(&stream), count_(count), block_(std::move(block)) {}

  CudaStream* stream_;
  std::int64_t count_;
  Block block_;
};

// Marks each matrix of `check` whose factor lacks orthonormal columns. The factor has no gaps
// between them, and `check.products` must have room for their inner products.
absl::Status CheckOrthonormal(CudaStream& stream, const ProductCheck& check,
                              const GemmOperand& factor, std::int64_t columns);

inline double EpsilonOf(DType dtype) {
  return ComponentType(dtype) == DType::kFloat32 ? 0x1p-23 : 0x1p-52;
}

// cuSOLVER does not promise to keep its sums of squares in range, as LAPACK does. So each matrix of
// extreme size is scaled by a power of two.
class Rescaling {
 public:
  static absl::StatusOr<Rescaling> Apply(CudaStream& stream, std::int64_t batch,
                                         const Stack& matrices);
  // Undoes the scaling in results that are proportional to their matrices.
  absl::Status Undo(const Stack& results) const { return Scale(results, /*undoes=*/true); }

 private:
  Rescaling(CudaStream& stream, std::int64_t batch, Block extremes)
      : stream_(&stream), batch_(batch), extremes_(std::move(extremes)) {}

  absl::Status Scale(const Stack& stack, bool undoes) const;

  CudaStream* stream_;
  std::int64_t batch_;
  Block extremes_;  // The maximum of each matrix's real numbers, followed by each one's minimum.
};

}  // namespace tensoryard::cuda
