#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/core/shape.h"
#include "engine/memory/buffer.h"

namespace tensoryard {

// An immutable strided view of a shared buffer. Cheap to copy.
class Tensor {
 public:
  // Allocates a dense, row-major, uninitialized tensor. `type` must have passed Validate.
  static absl::StatusOr<Tensor> Allocate(TensorType type, Placement placement, Streams& streams);

  // Returns a dense, row-major view from the start of `buffer`, which must be large enough.
  static Tensor Over(std::shared_ptr<Buffer> buffer, TensorType type, Placement placement);

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  const Strides& strides() const { return strides_; }
  int rank() const { return type_.rank(); }
  std::int64_t element_count() const { return type_.element_count(); }
  std::int64_t byte_size() const { return type_.byte_size(); }
  Placement placement() const { return placement_; }
  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }
  // The offset of the first element in the buffer.
  std::int64_t byte_offset() const { return byte_offset_; }
  // The range of the buffer from the view's lowest byte to its highest.
  ByteRange span() const;
  bool is_paged() const { return buffer_->pager() != nullptr; }

  // Whether the elements lie in row-major order without gaps.
  bool is_dense() const;
  // Whether the view covers its whole buffer, with the axes in any order and none of them reversed.
  bool fills_buffer() const;

  bool IsSameViewAs(const Tensor& other) const {
    return buffer_ == other.buffer_ && byte_offset_ == other.byte_offset_ && type_ == other.type_ &&
           strides_ == other.strides_;
  }

  // Returns another view of the same buffer, starting `offset` elements after this one's first.
  Tensor View(Shape shape, Strides strides, std::int64_t offset = 0) const;
  // Returns the slice [first, end) of one axis.
  Tensor Part(int axis, std::int64_t first, std::int64_t end) const;
  // Returns the same view of another buffer, with its first element at `byte_offset`.
  Tensor MovedTo(std::shared_ptr<Buffer> buffer, std::int64_t byte_offset) const;
  // Returns a view with another shape. This tensor must be dense.
  Tensor Reshaped(Shape shape) const;
  // Returns a view with the last two axes exchanged.
  Tensor Transposed() const;
  // `shape` must be one that this tensor broadcasts to.
  Tensor BroadcastTo(const Shape& shape) const;
  // Changes where the tensor's ops run, and moves no bytes. A tensor may be placed on the host only
  // if its bytes are there.
  Tensor PlacedOn(Placement placement) const;

  // The address of the first element on the host. It is null whenever Buffer::host_data is.
  std::byte* host_data() const;
  // Returns the address of the first element at `placement`; see Buffer::Acquire.
  absl::StatusOr<std::byte*> Acquire(Placement placement, Streams& streams) const;

 private:
  Tensor(DType dtype, Shape&& shape, Strides&& strides, std::shared_ptr<Buffer> buffer,
         std::int64_t byte_offset, Placement placement);

  TensorType type_;
  Strides strides_;
  std::shared_ptr<Buffer> buffer_;
  std::int64_t byte_offset_;
  Placement placement_;
};

// Where an op on these tensors or expressions runs.
template <typename Operands>
Placement PlacementFor(const Operands& operands) {
  Placement placement = Placement::kHost;
  for (const auto& operand : operands) placement = std::max(placement, operand.placement());
  return placement;
}

}  // namespace tensoryard
