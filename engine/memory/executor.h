#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/memory/tensor.h"

namespace tensoryard {

// What an op works with: one device's stream, and its simplest kernels wrapped to take tensors of
// any layout and size. Operands are copied to the device as they are needed. They may be paged,
// except for the methods that return an address.
class Executor {
 public:
  static absl::StatusOr<Executor> Create(Streams& streams, Placement placement);

  Stream& stream() const { return *stream_; }
  Streams& streams() const { return *streams_; }
  Placement placement() const { return placement_; }
  // Returns an executor for the parts of an op that only the host can do.
  Executor OnHost() const { return {*streams_, Placement::kHost, streams_->host()}; }

  absl::StatusOr<std::byte*> Data(const Tensor& tensor) const {
    return tensor.Acquire(placement_, *streams_);
  }

  template <typename T>
  absl::StatusOr<T*> Elements(const Tensor& tensor) const {
    TY_ASSIGN_OR_RETURN(std::byte * data, Data(tensor));
    return reinterpret_cast<T*>(data);
  }
  // Returns the same values with their bytes on the host. For a small view of a large buffer, only
  // the view's elements are downloaded.
  absl::StatusOr<Tensor> ToHost(const Tensor& tensor) const;
  // Returns the first element, converted to T. Waits for the accelerator if the bytes are only
  // there.
  template <typename T>
  absl::StatusOr<T> Read(const Tensor& tensor) const {
    TY_ASSIGN_OR_RETURN(const Tensor first, ToHost(tensor.View({}, {})));
    return LoadAs<T>(first.dtype(), first.host_data(), 0);
  }
  // Returns a tensor of rank 0 that holds `value`.
  template <typename T>
  absl::StatusOr<Tensor> Scalar(T value, DType dtype) const {
    TY_ASSIGN_OR_RETURN(const Tensor scalar, OnHost().Allocate({.dtype = dtype}));
    StoreAs(dtype, scalar.host_data(), 0, value);
    return scalar.PlacedOn(placement_);
  }

  // Allocates a dense, uninitialized tensor.
  absl::StatusOr<Tensor> Allocate(TensorType type) const;
  absl::StatusOr<Tensor> AllocateBytes(std::int64_t bytes) const {
    return Allocate({.dtype = DType::kUint8, .shape = {bytes}});
  }
  absl::StatusOr<Tensor> Zeros(TensorType type) const;

  // Fills `to`, a view of a tensor that this op allocated, from a tensor of the same shape.
  absl::Status Assign(const Tensor& to, const Tensor& from, bool saturate = false) const;
  // Returns a dense copy that the op may overwrite.
  absl::StatusOr<Tensor> Copy(const Tensor& from, DType dtype, bool saturate = false) const;
  // Returns `from` itself if it is already dense and of `dtype`, and otherwise a copy that is.
  absl::StatusOr<Tensor> Dense(const Tensor& from, DType dtype) const;

  // Whether the caller may write to the tensor. It may if the tensor fills its buffer and the
  // buffer has exactly `holders` references, which must all be the caller's.
  bool MayOverwrite(const Tensor& tensor, std::int64_t holders = 1) const;

  // `a`, `b` and the dense result have one dtype and one shape.
  absl::StatusOr<Tensor> Binary(ScalarFunction function, const Tensor& a, const Tensor& b) const;

  // Views a dense float32, float64 or complex tensor as real numbers, two for each complex element.
  absl::StatusOr<Reals> RealsOf(const Tensor& dense) const;
  // Returns the largest absolute value among RealsOf(dense): NaN if any is NaN, and 0 if the tensor
  // is empty.
  absl::StatusOr<double> MaxMagnitude(const Tensor& dense) const;
  // Returns the Euclidean norm of RealsOf(dense). The sum of squares is not scaled, and may
  // overflow.
  absl::StatusOr<double> Norm(const Tensor& dense) const;

 private:
  Executor(Streams& streams, Placement placement, Stream& stream)
      : streams_(&streams), placement_(placement), stream_(&stream) {}

  Streams* streams_;
  Placement placement_;
  Stream* stream_;
};

}  // namespace tensoryard
