#include "engine/memory/gather.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard {

absl::Status Gather(const Tensor& tensor, std::int64_t first, std::int64_t count, std::byte* to,
                    Stream& host) {
  const std::int64_t width = ItemSize(tensor.dtype());
  const Walk<2> whole = MakeWalk(tensor.shape(), RowMajorStrides(tensor.shape()), tensor.strides());
  while (count > 0) {
    // The largest box that starts at `first`: some steps of one axis, and all of those inside it.
    int axis = 0;
    const auto step = [&] { return whole.axes[axis].stride[0]; };
    while (first % step() != 0 || step() > count) ++axis;
    Walk<2>::Axis outer = whole.axes[axis];
    outer.extent = std::min(count / step(), outer.extent - (first / step() % outer.extent));
    Walk<2> box;
    box.Append(outer);
    for (int inner = axis + 1; inner < whole.rank; ++inner) box.Append(whole.axes[inner]);

    const std::byte* from = tensor.host_data() + (whole.Locate(first).of[1] * width);
    TY_RETURN_IF_ERROR(host.Copy({.width = width, .walk = box, .to = to, .from = from}));
    first += box.count();
    count -= box.count();
    to += box.count() * width;
  }
  return absl::OkStatus();
}

}  // namespace tensoryard
