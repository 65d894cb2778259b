#include "engine/memory/gather.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard {

Tensor BoxFrom(const Tensor& tensor, std::int64_t first, std::int64_t most) {
  const Walk<2> whole = MakeWalk(tensor.shape(), RowMajorStrides(tensor.shape()), tensor.strides());
  // The box has some steps of one axis, and all of those inside it.
  int axis = 0;
  const auto step = [&] { return whole.axes[axis].stride[0]; };
  while (axis + 1 < whole.rank && (first % step() != 0 || step() > most)) ++axis;
  Shape shape;
  Strides strides;
  for (int inner = axis; inner < whole.rank; ++inner) {
    shape.push_back(whole.axes[inner].extent);
    strides.push_back(whole.axes[inner].stride[1]);
  }
  if (shape[0] > 1) shape[0] = std::min(most / step(), shape[0] - (first / step() % shape[0]));
  return tensor.View(std::move(shape), std::move(strides), whole.Locate(first).of[1]);
}

absl::Status Gather(const Tensor& tensor, std::int64_t first, std::int64_t count, std::byte* to,
                    Stream& host) {
  const std::int64_t width = ItemSize(tensor.dtype());
  for (const std::int64_t end = first + count; first < end;) {
    const Tensor box = BoxFrom(tensor, first, end - first);
    const Walk<2> walk = MakeWalk(box.shape(), RowMajorStrides(box.shape()), box.strides());
    TY_RETURN_IF_ERROR(
        host.Copy({.width = width, .walk = walk, .to = to, .from = box.host_data()}));
    first += box.element_count();
    to += box.byte_size();
  }
  return absl::OkStatus();
}

}  // namespace tensoryard
