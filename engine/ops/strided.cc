// Views that are given as an offset and strides, and assignment to them. A client that keeps
// NumPy's views can name any of them so, in one command, however it was reached.

#include "engine/ops/strided.h"

#include <algorithm>
#include <array>
#include <optional>

#include "engine/backend/walk.h"
#include "engine/core/status.h"
#include "engine/memory/axis_order.h"
#include "engine/ops/parts.h"

namespace tensoryard {
namespace {

// Some elements of a tensor, which are numbered in row-major order wherever they lie in memory.
struct Layout {
  std::int64_t offset = 0;
  Shape shape;
  Strides strides;

  // An empty layout's numbers, and the stride of an axis of length 1, may be anything. They are
  // set to zero here, so that no later sum can overflow.
  static Layout From(const Settings& settings) {
    const auto& shape = settings.Get<IntList>("shape");
    const auto& strides = settings.Get<IntList>("strides");
    Layout layout = {.shape = Shape(shape.begin(), shape.end()),
                     .strides = Strides(shape.size(), 0)};
    if (std::ranges::count(shape, 0) > 0) return layout;
    layout.offset = settings.Get<std::int64_t>("offset");
    for (std::size_t axis = 0; axis < std::min(shape.size(), strides.size()); ++axis) {
      if (shape[axis] != 1) layout.strides[axis] = strides[axis];
    }
    return layout;
  }
};

// The least and the greatest of the numbers that a walk from some start has come to.
struct Reach {
  std::int64_t least;
  std::int64_t greatest;

  // Takes `steps` strides, unless that would leave the numbers from 0 to before `end`.
  bool Extend(std::int64_t stride, std::int64_t steps, std::int64_t end) {
    std::int64_t distance = 0;
    if (__builtin_mul_overflow(stride, steps, &distance)) return false;
    if (distance < -least || distance >= end - greatest) return false;
    (distance < 0 ? least : greatest) += distance;
    return true;
  }
};

// Empty if a layout that has elements does not lie within the first `count`.
std::optional<Reach> ReachWithin(const Layout& layout, std::int64_t count) {
  if (layout.offset < 0 || layout.offset >= count) return std::nullopt;
  Reach reach = {layout.offset, layout.offset};
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (!reach.Extend(layout.strides[axis], layout.shape[axis] - 1, count)) return std::nullopt;
  }
  return reach;
}

absl::StatusOr<TensorType> StridedType(const TensorType& x, const Layout& layout,
                                       const Settings& settings) {
  const auto& strides = settings.Get<IntList>("strides");
  if (strides.size() != layout.shape.size()) {
    return InvalidArgument("shape %s needs as many strides, got %s", FormatShape(layout.shape),
                           FormatShape(strides));
  }
  TensorType type = {.dtype = x.dtype, .shape = layout.shape};
  TY_RETURN_IF_ERROR(Validate(type));
  if (type.element_count() == 0 || ReachWithin(layout, x.element_count())) return type;
  return absl::OutOfRangeError(absl::StrFormat(
      "shape %s with strides %s from offset %d reaches outside the %d elements of %v",
      FormatShape(layout.shape), FormatShape(strides), layout.offset, x.element_count(), x));
}

absl::StatusOr<ResultTypes> StridedRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(TensorType type, StridedType(operands[0], Layout::From(settings), settings));
  return ResultTypes{std::move(type)};
}

// The index along each axis of the walk, of the element with this number.
std::array<std::int64_t, kMaxRank> IndicesOf(const Walk<1>& walk, std::int64_t number) {
  std::array<std::int64_t, kMaxRank> indices = {};
  for (int axis = walk.rank; axis-- > 0;) {
    indices[axis] = number % walk.axes[axis].extent;
    number /= walk.axes[axis].extent;
  }
  return indices;
}

// The layout as a view of x's own memory. There is one unless an axis of the layout runs off the
// end of an axis of x, and the next row of x is not where that stride would lead.
std::optional<Tensor> AsViewOf(const Tensor& x, const Layout& layout) {
  const Walk<1> walk = MakeWalk(x.shape(), x.strides());
  const auto first = IndicesOf(walk, layout.offset);
  absl::InlinedVector<Reach, 4> reaches;
  for (int axis = 0; axis < walk.rank; ++axis) reaches.push_back({first[axis], first[axis]});
  Strides strides(layout.shape.size(), 0);
  for (std::size_t own = 0; own < strides.size(); ++own) {
    const auto second = IndicesOf(walk, layout.offset + layout.strides[own]);
    for (int axis = 0; axis < walk.rank; ++axis) {
      const std::int64_t step = second[axis] - first[axis];
      if (!reaches[axis].Extend(step, layout.shape[own] - 1, walk.axes[axis].extent))
        return std::nullopt;
      strides[own] += step * walk.axes[axis].stride[0];
    }
  }
  return x.View(layout.shape, std::move(strides), walk.Locate(layout.offset).of[0]);
}

// The layout as a view of a dense copy of those rows of x that it touches.
absl::StatusOr<Tensor> AsViewOfCopy(const Executor& executor, const Tensor& x,
                                    const Layout& layout) {
  const Reach reach = ReachWithin(layout, x.element_count()).value_or(Reach{});
  const std::int64_t row = x.element_count() / x.shape()[0];
  const std::int64_t first = reach.least / row;
  TY_ASSIGN_OR_RETURN(const Tensor rows,
                      executor.Copy(x.Part(0, first, (reach.greatest / row) + 1), x.dtype()));
  return rows.View(layout.shape, layout.strides, layout.offset - (first * row));
}

bool IsViewInPlace(const Tensor& x, const Settings& settings) {
  const Layout layout = Layout::From(settings);
  return ElementCount(layout.shape) == 0 || AsViewOf(x, layout);
}

double CostOfViewing(OperandTypes /*operands*/, const TensorType& /*result*/,
                     const Settings& /*settings*/) {
  return 0;
}

absl::StatusOr<Tensors> RunStrided(const OpCall& call) {
  const Tensor& x = call.operands[0];
  const TensorType& type = call.result_type();
  if (type.element_count() == 0) return OneResult(call.executor.Allocate(type));
  const Layout layout = Layout::From(call.settings);
  std::optional<Tensor> view =
      x.is_dense() ? x.View(layout.shape, layout.strides, layout.offset) : AsViewOf(x, layout);
  return OneResult(view ? ViewOrElement(call.executor, *std::move(view))
                        : AsViewOfCopy(call.executor, x, layout));
}

// Whether each stride passes all that the shorter ones reach, so that no element comes twice.
bool HasNestedStrides(const Layout& layout) {
  const std::optional<AxisOrder> order = OrderOf(layout.shape, layout.strides);
  if (!order) return false;
  std::int64_t reach = 0;
  for (std::size_t i = order->size(); i-- > 0;) {
    const std::int64_t stride = std::abs(layout.strides[(*order)[i]]);
    if (stride <= reach) return false;
    reach += stride * (layout.shape[(*order)[i]] - 1);
  }
  return true;
}

absl::StatusOr<ResultTypes> AssignStridedRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const TensorType part, AssignableStridedType(operands[0], settings));
  TY_RETURN_IF_ERROR(CheckAssignable(part, operands[1]));
  return ResultTypes{operands[0]};
}

double CostOfAssigningStrided(OperandTypes /*operands*/, const TensorType& /*x*/,
                              const Settings& settings) {
  return 2 * static_cast<double>(ElementCount(settings.Get<IntList>("shape")));
}

// The layout as a slice of each axis with a step of 1, if it is one.
std::optional<AxisSlices> AsBox(const Shape& shape, const Layout& layout) {
  if (layout.shape.size() != shape.size()) return std::nullopt;
  AxisSlices box(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t count = layout.shape[axis];
    if (count == 0 || shape[axis] == 0) return std::nullopt;
    box[axis] = {layout.offset / stride % shape[axis], count, 1};
    if ((count > 1 && layout.strides[axis] != stride) || box[axis].first + count > shape[axis])
      return std::nullopt;
    stride *= shape[axis];
  }
  return box;
}

absl::StatusOr<Tensors> RunAssignStrided(const OpCall& call) {
  Expression& target = call.expressions[0];
  Expression& values = call.expressions[1];
  TY_RETURN_IF_ERROR(target.Settle(call.executor.streams()));
  const Tensor& x = *target.tensor();
  const Layout layout = Layout::From(call.settings);
  if (const std::optional<AxisSlices> box = AsBox(x.shape(), layout))
    return OneResult(AssignToSlice(call, x, *box, values));
  const auto part_of = [&](const Tensor& dense) { return StridedView(dense, call.settings); };
  return OneResult(AssignToPart(call, x, ElementCount(layout.shape), part_of, values));
}

}  // namespace

absl::StatusOr<TensorType> AssignableStridedType(const TensorType& x, const Settings& settings) {
  const Layout layout = Layout::From(settings);
  TY_ASSIGN_OR_RETURN(TensorType part, StridedType(x, layout, settings));
  if (part.element_count() > 0 && !HasNestedStrides(layout)) {
    return InvalidArgument("shape %s with strides %s may name an element twice",
                           FormatShape(layout.shape), FormatShape(layout.strides));
  }
  return part;
}

Tensor StridedView(const Tensor& dense, const Settings& settings) {
  const Layout layout = Layout::From(settings);
  return dense.View(layout.shape, layout.strides, layout.offset);
}

std::vector<AttributeSpec> StridedAttributes() {
  return {Required("shape", AttributeType::kIntList, "The view's shape."),
          Required("strides", AttributeType::kIntList, "In elements, for each axis of the view."),
          Defaulted("offset", std::int64_t{0}, "The number of the view's first element.")};
}

std::vector<Op> StridedOps() {
  const std::vector<AttributeSpec> layout = StridedAttributes();
  return {
      {.info = {"strided",
                "A view of the elements of x, which are numbered in row-major order.",
                {"x"},
                layout},
       .rule = StridedRule,
       .run = RunStrided,
       .cost_of_part = CostOfViewing,
       .is_view = true,
       .views_in_place = IsViewInPlace},
      {.info = {"assign_strided",
                "x, with what strided would give replaced by the values, which broadcast.",
                {"x", "values"},
                layout},
       .rule = AssignStridedRule,
       .run = RunAssignStrided,
       .cost_of_part = CostOfAssigningStrided,
       .fuses = true,
       .consumes = true},
  };
}

}  // namespace tensoryard
