#include "engine/memory/tensor.h"

#include <algorithm>
#include <utility>

#include "engine/core/assertion.h"
#include "engine/core/status.h"
#include "engine/memory/axis_order.h"

namespace tensoryard {

Tensor::Tensor(DType dtype, Shape&& shape, Strides&& strides, std::shared_ptr<Buffer> buffer,
               std::int64_t byte_offset, Placement placement)
    : type_{dtype, std::move(shape)},
      strides_(std::move(strides)),
      buffer_(std::move(buffer)),
      byte_offset_(byte_offset),
      placement_(placement) {
  TY_ASSERT(rank() <= kMaxRank && std::ssize(strides_) == rank());
  TY_ASSERT((ByteRange{0, buffer_->bytes()}.Contains(span())));
}

ByteRange Tensor::span() const {
  if (element_count() == 0) return {};
  ByteRange span = {byte_offset_, byte_offset_ + ItemSize(dtype())};
  for (int axis = 0; axis < rank(); ++axis)
    (strides_[axis] < 0 ? span.begin : span.end) +=
        (shape()[axis] - 1) * strides_[axis] * ItemSize(dtype());
  return span;
}

absl::StatusOr<Tensor> Tensor::Allocate(TensorType type, Placement placement, Streams& streams) {
  TY_ASSIGN_OR_RETURN(auto buffer, Buffer::Allocate(type.byte_size(), placement, streams));
  return Over(std::move(buffer), std::move(type), placement);
}

Tensor Tensor::Over(std::shared_ptr<Buffer> buffer, TensorType type, Placement placement) {
  Strides strides = RowMajorStrides(type.shape);
  return {type.dtype, std::move(type.shape), std::move(strides), std::move(buffer), 0, placement};
}

bool Tensor::is_dense() const {
  std::int64_t expected = 1;
  for (int axis = rank(); axis-- > 0;) {
    if (shape()[axis] != 1 && strides_[axis] != expected) return element_count() == 0;
    expected *= shape()[axis];
  }
  return true;
}

bool Tensor::fills_buffer() const {
  if (buffer_->bytes() != byte_size()) return false;
  if (is_dense()) return true;
  const std::optional<AxisOrder> order = OrderOf(shape(), strides_);
  if (!order) return false;
  const Strides packed = StridesInOrder(shape(), *order);
  return std::ranges::all_of(*order, [&](int axis) { return strides_[axis] == packed[axis]; });
}

Tensor Tensor::View(Shape shape, Strides strides, std::int64_t offset) const {
  return {dtype(),
          std::move(shape),
          std::move(strides),
          buffer_,
          byte_offset_ + (offset * ItemSize(dtype())),
          placement_};
}

Tensor Tensor::Part(int axis, std::int64_t first, std::int64_t end) const {
  Shape part = shape();
  part[axis] = end - first;
  const std::int64_t offset = ElementCount(part) == 0 ? 0 : first * strides_[axis];
  return View(std::move(part), strides_, offset);
}

Tensor Tensor::MovedTo(std::shared_ptr<Buffer> buffer, std::int64_t byte_offset) const {
  return {dtype(), Shape(shape()), Strides(strides_), std::move(buffer), byte_offset, placement_};
}

Tensor Tensor::Reshaped(Shape shape) const {
  TY_ASSERT(is_dense() && ElementCount(shape) == element_count());
  Strides strides = RowMajorStrides(shape);
  return View(std::move(shape), std::move(strides));
}

Tensor Tensor::Transposed() const {
  TY_ASSERT(rank() >= 2);
  Tensor transposed = *this;
  std::swap(transposed.type_.shape[rank() - 2], transposed.type_.shape[rank() - 1]);
  std::swap(transposed.strides_[rank() - 2], transposed.strides_[rank() - 1]);
  return transposed;
}

Tensor Tensor::BroadcastTo(const Shape& shape) const {
  TY_ASSERT(BroadcastShapes(shape, type_.shape).value_or(Shape{-1}) == shape);
  Strides strides(shape.size(), 0);
  const std::size_t added = shape.size() - rank();
  for (int axis = 0; axis < rank(); ++axis) {
    if (type_.shape[axis] != 1) strides[added + axis] = strides_[axis];
  }
  return View(shape, std::move(strides));
}

Tensor Tensor::PlacedOn(Placement placement) const {
  Tensor placed = *this;
  placed.placement_ = placement;
  return placed;
}

std::byte* Tensor::host_data() const {
  std::byte* base = buffer_->host_data();
  return base == nullptr ? nullptr : base + byte_offset_;
}

absl::StatusOr<std::byte*> Tensor::Acquire(Placement placement, Streams& streams) const {
  TY_ASSIGN_OR_RETURN(std::byte * base, buffer_->Acquire(placement, streams));
  return base + byte_offset_;
}

}  // namespace tensoryard
