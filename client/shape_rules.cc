#include "client/shape_rules.h"

#include <algorithm>
#include <bitset>
#include <ranges>

namespace tensoryard::client {

// A call's shapes, and its attributes with their defaults.
class RuleInput {
 public:
  RuleInput(const Question& question, const Attributes& defaults)
      : question_(question), defaults_(defaults) {}

  std::size_t count() const { return question_.operands.size(); }
  const Shape& operator[](std::size_t operand) const { return question_.operands[operand]->shape; }

  // Null if it is missing or has another type. Of two with one name, the last is sent.
  template <typename T>
  const T* Find(std::string_view name) const {
    for (const Attributes* list : {&question_.attributes, &defaults_}) {
      for (const auto& [key, value] : std::views::reverse(*list)) {
        if (key == name) return std::get_if<T>(&value);
      }
    }
    return nullptr;
  }

  bool IsSet(std::string_view name) const {
    const bool* flag = Find<bool>(name);
    return flag != nullptr && *flag;
  }

 private:
  const Question& question_;
  const Attributes& defaults_;
};

namespace {

using MaybeShape = std::optional<Shape>;
using Extents = std::span<const std::int64_t>;
using AxisSet = std::bitset<kMaxRank>;

// Whether the shape is valid in every dtype, with room to spare for an op's intermediate results.
bool IsModest(Extents shape) {
  constexpr std::int64_t kMostElements = kMaxTensorBytes / 64;
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count))
      return false;
  }
  return shape.size() <= kMaxRank && count <= kMostElements;
}

MaybeShape Broadcast(Extents a, Extents b) {
  absl::StatusOr<Shape> shape = BroadcastShapes(a, b);
  return shape.ok() ? MaybeShape(*std::move(shape)) : std::nullopt;
}

bool BroadcastsTo(const Shape& from, const MaybeShape& to) {
  return to && Broadcast(from, *to) == to;
}

// The common shape of the operands from `first` on.
MaybeShape BroadcastFrom(const RuleInput& call, std::size_t first) {
  MaybeShape shape = call[first];
  for (std::size_t i = first + 1; i < call.count() && shape; ++i) {
    if (call[i] != *shape) shape = Broadcast(*shape, call[i]);
  }
  return shape;
}

std::optional<std::size_t> AxisIn(const std::int64_t* axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis == nullptr || *axis < -count || *axis >= count) return std::nullopt;
  return *axis < 0 ? *axis + count : *axis;
}

// Nothing if the list is missing, or names an axis twice or out of range.
std::optional<AxisSet> DistinctAxes(const IntList* axes, std::size_t rank) {
  if (axes == nullptr || rank > kMaxRank) return std::nullopt;
  AxisSet set;
  for (const std::int64_t& given : *axes) {
    const auto axis = AxisIn(&given, rank);
    if (!axis || set[*axis]) return std::nullopt;
    set.set(*axis);
  }
  return set;
}

// The first operand's axes that `axes` or `axis` names, and all of them if neither is given.
std::optional<AxisSet> ChosenAxes(const RuleInput& call) {
  if (const auto* axes = call.Find<IntList>("axes")) return DistinctAxes(axes, call[0].size());
  const auto* given = call.Find<std::int64_t>("axis");
  if (given == nullptr) return AxisSet().set();
  const auto axis = AxisIn(given, call[0].size());
  return axis ? std::optional(AxisSet().set(*axis)) : std::nullopt;
}

// For an axis that has been checked.
std::size_t FromFront(std::int64_t axis, const Shape& shape) {
  return axis < 0 ? axis + shape.size() : axis;
}

MaybeShape ElementwiseShape(const RuleInput& call) { return BroadcastFrom(call, 0); }

MaybeShape SameShape(const RuleInput& call) {
  for (std::size_t i = 1; i < call.count(); ++i) {
    if (call[i] != call[0]) return std::nullopt;
  }
  return call[0];
}

// As Python's len(range(extent)[start:stop:step]).
std::int64_t SliceLength(std::int64_t extent, std::int64_t start, std::int64_t stop,
                         std::int64_t step) {
  const std::int64_t least = step < 0 ? -1 : 0;
  const auto place = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + extent : index, least, extent + least);
  };
  const std::int64_t distance = place(stop) - place(start);
  if (distance == 0 || (distance < 0) != (step < 0)) return 0;
  return 1 + ((distance < 0 ? distance + 1 : distance - 1) / step);
}

// The axes that are taken at the scalar operands from `first` on.
std::optional<AxisSet> AxesAtOperands(const RuleInput& call, std::size_t first) {
  const auto* axes = call.Find<IntList>("axes");
  if (axes == nullptr) return AxisSet();
  if (axes->size() != call.count() - first || !std::ranges::is_sorted(*axes)) return std::nullopt;
  for (std::size_t i = first; i < call.count(); ++i) {
    if (!call[i].empty() || (*axes)[i - first] < 0) return std::nullopt;
  }
  return DistinctAxes(axes, call[0].size());
}

MaybeShape SlicedPart(const RuleInput& call, std::size_t first_index) {
  const Shape& x = call[0];
  const auto* starts = call.Find<IntList>("starts");
  const auto* stops = call.Find<IntList>("stops");
  const auto* steps = call.Find<IntList>("steps");
  const std::optional<AxisSet> indexed = AxesAtOperands(call, first_index);
  if (!indexed || starts == nullptr || stops == nullptr || starts->size() > x.size() ||
      stops->size() != starts->size() || (steps != nullptr && steps->size() != starts->size())) {
    return std::nullopt;
  }
  Shape part;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if ((*indexed)[axis]) continue;
    if (axis >= starts->size()) {
      part.push_back(x[axis]);
    } else if (const std::int64_t step = steps == nullptr ? 1 : (*steps)[axis]; step != 0) {
      part.push_back(SliceLength(x[axis], (*starts)[axis], (*stops)[axis], step));
    } else if ((*starts)[axis] < -x[axis] || (*starts)[axis] >= x[axis]) {
      return std::nullopt;
    }
  }
  return part;
}

MaybeShape SliceShape(const RuleInput& call) { return SlicedPart(call, 1); }

MaybeShape AssignSliceShape(const RuleInput& call) {
  return BroadcastsTo(call[1], SlicedPart(call, 2)) ? MaybeShape(call[0]) : std::nullopt;
}

MaybeShape DiagonalShape(const RuleInput& call) {
  const auto* given = call.Find<std::int64_t>("offset");
  if (given == nullptr || call[0].size() < 2) return std::nullopt;
  Shape shape(call[0].begin(), call[0].end() - 1);
  const std::int64_t rows = shape.back();
  const std::int64_t columns = call[0].back();
  const std::int64_t offset = std::clamp(*given, -rows, columns);
  shape.back() = offset < 0 ? std::min(rows + offset, columns) : std::min(rows, columns - offset);
  return shape;
}

MaybeShape AskedShape(const RuleInput& call) {
  const auto* shape = call.Find<IntList>("shape");
  return shape == nullptr ? std::nullopt : MaybeShape(Shape(shape->begin(), shape->end()));
}

MaybeShape ReshapeShape(const RuleInput& call) {
  MaybeShape shape = AskedShape(call);
  if (!shape) return std::nullopt;
  auto* const open = std::ranges::find(*shape, -1);
  if (open != shape->end()) *open = 1;
  if (!IsModest(*shape)) return std::nullopt;
  const std::int64_t count = ElementCount(call[0]);
  const std::int64_t given = ElementCount(*shape);
  if (open == shape->end()) return given == count ? shape : std::nullopt;
  if (given == 0 || count % given != 0) return std::nullopt;
  *open = count / given;
  return shape;
}

MaybeShape PermutedShape(const RuleInput& call) {
  const Shape& x = call[0];
  const auto* axes = call.Find<IntList>("axes");
  if (axes == nullptr) return Shape(x.rbegin(), x.rend());
  if (axes->size() != x.size() || !DistinctAxes(axes, x.size())) return std::nullopt;
  Shape shape;
  for (const std::int64_t axis : *axes) shape.push_back(x[FromFront(axis, x)]);
  return shape;
}

MaybeShape BroadcastToShape(const RuleInput& call) {
  const MaybeShape shape = AskedShape(call);
  return BroadcastsTo(call[0], shape) ? shape : std::nullopt;
}

MaybeShape ExpandedShape(const RuleInput& call) {
  const auto* axes = call.Find<IntList>("axes");
  const std::size_t rank = call[0].size() + (axes == nullptr ? 0 : axes->size());
  const std::optional<AxisSet> added = DistinctAxes(axes, rank);
  if (!added) return std::nullopt;
  Shape shape;
  const std::int64_t* next = call[0].data();
  for (std::size_t axis = 0; axis < rank; ++axis) shape.push_back((*added)[axis] ? 1 : *next++);
  return shape;
}

MaybeShape SqueezedShape(const RuleInput& call) {
  const Shape& x = call[0];
  const std::optional<AxisSet> dropped = DistinctAxes(call.Find<IntList>("axes"), x.size());
  if (!dropped) return std::nullopt;
  Shape shape;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if ((*dropped)[axis] && x[axis] != 1) return std::nullopt;
    if (!(*dropped)[axis]) shape.push_back(x[axis]);
  }
  return shape;
}

MaybeShape MovedShape(const RuleInput& call) {
  const Shape& x = call[0];
  const auto* source = call.Find<IntList>("source");
  const auto* destination = call.Find<IntList>("destination");
  const std::optional<AxisSet> vacated = DistinctAxes(source, x.size());
  const std::optional<AxisSet> taken = DistinctAxes(destination, x.size());
  if (!vacated || !taken || source->size() != destination->size()) return std::nullopt;
  Shape shape(x.size());
  for (std::size_t i = 0; i < source->size(); ++i)
    shape[FromFront((*destination)[i], x)] = x[FromFront((*source)[i], x)];
  for (std::size_t from = 0, to = 0; from < x.size(); ++from) {
    if ((*vacated)[from]) continue;
    while ((*taken)[to]) ++to;
    shape[to++] = x[from];
  }
  return shape;
}

MaybeShape AlongAxesShape(const RuleInput& call) {
  return ChosenAxes(call) ? MaybeShape(call[0]) : std::nullopt;
}

// An axis may be rolled more than once.
MaybeShape RolledShape(const RuleInput& call) {
  const auto* shifts = call.Find<IntList>("shifts");
  const auto* axes = call.Find<IntList>("axes");
  if (shifts == nullptr) return std::nullopt;
  if (axes == nullptr) return shifts->size() == 1 ? MaybeShape(call[0]) : std::nullopt;
  const auto exists = [&](std::int64_t axis) { return AxisIn(&axis, call[0].size()).has_value(); };
  const bool is_valid = (shifts->size() == 1 || shifts->size() == axes->size()) &&
                        axes->size() <= kMaxRank && std::ranges::all_of(*axes, exists);
  return is_valid ? MaybeShape(call[0]) : std::nullopt;
}

MaybeShape ScanShape(const RuleInput& call) {
  const auto axis = AxisIn(call.Find<std::int64_t>("axis"), call[0].size());
  if (!axis) return std::nullopt;
  Shape shape = call[0];
  if (call.IsSet("include_initial")) ++shape[*axis];
  return shape;
}

MaybeShape TriangleShape(const RuleInput& call) {
  return call[0].size() >= 2 ? MaybeShape(call[0]) : std::nullopt;
}

template <bool kNeedsTerms>
MaybeShape ReducedShape(const RuleInput& call) {
  const Shape& x = call[0];
  const std::optional<AxisSet> reduced = ChosenAxes(call);
  if (!reduced) return std::nullopt;
  const bool keeps = call.IsSet("keepdims");
  Shape shape;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if (kNeedsTerms && (*reduced)[axis] && x[axis] == 0) return std::nullopt;
    if (keeps || !(*reduced)[axis]) shape.push_back((*reduced)[axis] ? 1 : x[axis]);
  }
  return shape;
}

MaybeShape DotShape(const RuleInput& call) {
  return call[0].size() == 1 && call[0] == call[1] ? MaybeShape(Shape()) : std::nullopt;
}

MaybeShape GemvShape(const RuleInput& call) {
  const Shape& a = call[0];
  const int rows = call.IsSet("trans") ? 1 : 0;
  if (a.size() != 2 || call[1] != Shape{a[1 - rows]}) return std::nullopt;
  if (call.count() > 2 && call[2] != Shape{a[rows]}) return std::nullopt;
  return Shape{a[rows]};
}

MaybeShape MatmulShape(const RuleInput& call) {
  const Extents a = call[0];
  const Extents b = call[1];
  const auto stack_of = [](Extents x) { return x.first(std::max<std::size_t>(x.size(), 2) - 2); };
  if (a.empty() || b.empty() || a.back() != b[stack_of(b).size()]) return std::nullopt;
  MaybeShape shape = Broadcast(stack_of(a), stack_of(b));
  if (shape && a.size() > 1) shape->push_back(a[a.size() - 2]);
  if (shape && b.size() > 1) shape->push_back(b.back());
  return shape;
}

MaybeShape OuterShape(const RuleInput& call) {
  if (call[0].size() != 1 || call[1].size() != 1) return std::nullopt;
  return Shape{call[0][0], call[1][0]};
}

MaybeShape VecdotShape(const RuleInput& call) {
  Shape x = call[0];
  Shape y = call[1];
  const auto* axis = call.Find<std::int64_t>("axis");
  const auto of_x = AxisIn(axis, x.size());
  const auto of_y = AxisIn(axis, y.size());
  if (!of_x || !of_y || (*axis >= 0 && x.size() != y.size()) || x[*of_x] != y[*of_y])
    return std::nullopt;
  const std::int64_t length = x[*of_x];
  x.erase(x.begin() + *of_x);
  y.erase(y.begin() + *of_y);
  MaybeShape shape = Broadcast(x, y);
  if (!shape) return std::nullopt;
  // The daemon may form every product, or take each line as a matrix.
  Shape products = *shape;
  products.insert(products.end(), {1, length});
  return IsModest(products) ? shape : std::nullopt;
}

MaybeShape ConcatShape(const RuleInput& call) {
  const auto axis = AxisIn(call.Find<std::int64_t>("axis"), call[0].size());
  if (!axis) return std::nullopt;
  Shape shape = call[0];
  for (std::size_t i = 1; i < call.count(); ++i) {
    Shape part = call[i];
    if (part.size() != shape.size()) return std::nullopt;
    const std::int64_t added = std::exchange(part[*axis], shape[*axis]);
    if (part != shape || __builtin_add_overflow(shape[*axis], added, &shape[*axis]))
      return std::nullopt;
  }
  return shape;
}

MaybeShape StackShape(const RuleInput& call) {
  const auto axis = AxisIn(call.Find<std::int64_t>("axis"), call[0].size() + 1);
  MaybeShape shape = SameShape(call);
  if (!axis || !shape) return std::nullopt;
  shape->insert(shape->begin() + *axis, static_cast<std::int64_t>(call.count()));
  return shape;
}

// The operands from `first_index` on broadcast together, and apply to the leading axes.
MaybeShape PickedPart(const RuleInput& call, std::size_t first_index) {
  const std::size_t indices = call.count() - first_index;
  MaybeShape shape = BroadcastFrom(call, first_index);
  if (!shape || indices > call[0].size()) return std::nullopt;
  shape->insert(shape->end(), call[0].begin() + indices, call[0].end());
  return IsModest(*shape) ? shape : std::nullopt;
}

MaybeShape GatherShape(const RuleInput& call) { return PickedPart(call, 1); }

MaybeShape ScatterShape(const RuleInput& call) {
  return BroadcastsTo(call[1], PickedPart(call, 2)) ? MaybeShape(call[0]) : std::nullopt;
}

MaybeShape TakeShape(const RuleInput& call) {
  const auto axis = AxisIn(call.Find<std::int64_t>("axis"), call[0].size());
  if (!axis || call[1].size() != 1) return std::nullopt;
  Shape shape = call[0];
  shape[*axis] = call[1][0];
  return shape;
}

MaybeShape RangeShape(const RuleInput& call) {
  const auto* count = call.Find<std::int64_t>("count");
  if (count == nullptr || !call[0].empty() || !call[1].empty()) return std::nullopt;
  return Shape{*count};
}

MaybeShape EyeShape(const RuleInput& call) {
  const auto* rows = call.Find<std::int64_t>("rows");
  const auto* columns = call.Find<std::int64_t>("columns");
  if (rows == nullptr || !call[0].empty()) return std::nullopt;
  return Shape{*rows, columns == nullptr ? *rows : *columns};
}

MaybeShape FillShape(const RuleInput& call) {
  return call[0].empty() ? AskedShape(call) : std::nullopt;
}

MaybeShape PartitionedShape(const RuleInput& call) {
  const auto axis = AxisIn(call.Find<std::int64_t>("axis"), call[0].size());
  const auto* places = call.Find<IntList>("kth");
  if (!axis || places == nullptr) return std::nullopt;
  const auto is_on_axis = [length = call[0][*axis]](std::int64_t place) {
    return place >= -length && place < length;
  };
  return std::ranges::all_of(*places, is_on_axis) ? MaybeShape(call[0]) : std::nullopt;
}

MaybeShape BincountShape(const RuleInput& call) {
  const auto* length = call.Find<std::int64_t>("length");
  if (length == nullptr || !SameShape(call)) return std::nullopt;
  return Shape{*length};
}

MaybeShape HistogramShape(const RuleInput& call) {
  const bool has_edges = call[1].size() == 1 && call[1][0] > 0;
  if (!has_edges || (call.count() > 2 && call[2] != call[0])) return std::nullopt;
  return Shape{call[1][0] - 1};
}

MaybeShape CorrelatedShape(const RuleInput& call) {
  if (call[0].empty() || call[1].size() != 1) return std::nullopt;
  const std::int64_t taps = call[1][0];
  if (taps == 0 || taps > call[0].back()) return std::nullopt;
  Shape shape = call[0];
  shape.back() -= taps - 1;
  return shape;
}

MaybeShape RankedShape(const RuleInput& call) {
  const auto axis = AxisIn(call.Find<std::int64_t>("axis"), call[0].size());
  if (!axis) return std::nullopt;
  Shape shape = call[0];
  for (const char* name : {"count", "k"}) {
    if (const auto* count = call.Find<std::int64_t>(name)) shape[*axis] = *count;
  }
  return shape[*axis] <= call[0][*axis] ? MaybeShape(shape) : std::nullopt;
}

MaybeShape TakenAlongAxisShape(const RuleInput& call) {
  const auto axis = AxisIn(call.Find<std::int64_t>("axis"), call[0].size());
  if (!axis || call[0].size() != call[1].size()) return std::nullopt;
  Shape shape = call[0];
  shape[*axis] = call[1][*axis];
  return Broadcast(shape, call[1]);
}

MaybeShape DiffShape(const RuleInput& call) {
  constexpr std::int64_t kHighestOrder = 1000;
  const auto axis = AxisIn(call.Find<std::int64_t>("axis"), call[0].size());
  const auto* order = call.Find<std::int64_t>("n");
  if (!axis || order == nullptr || *order < 0 || *order > kHighestOrder) return std::nullopt;
  Shape shape = call[0];
  shape[*axis] = std::max<std::int64_t>(shape[*axis] - *order, 0);
  return shape;
}

MaybeShape FirstShape(const RuleInput& call) { return call[0]; }

MaybeShape SearchedShape(const RuleInput& call) {
  return call[0].size() == 1 ? MaybeShape(call[1]) : std::nullopt;
}

MaybeShape InterpolatedShape(const RuleInput& call) {
  const bool has_knots = call[1].size() == 1 && call[1][0] > 0 && call[2] == call[1];
  return has_knots ? MaybeShape(call[0]) : std::nullopt;
}

MaybeShape SameShapeWithAxes(const RuleInput& call) {
  return call[0].empty() ? std::nullopt : SameShape(call);
}

MaybeShape PlacedShape(const RuleInput& call) {
  const bool is_valid = !call[0].empty() && call[0] == call[1] && call[2].size() == 1;
  return is_valid ? MaybeShape(call[0]) : std::nullopt;
}

MaybeShape ScatteredEntriesShape(const RuleInput& call) {
  if (call[1].size() != 1 || call[2].empty()) return std::nullopt;
  Shape rows = call[2];
  rows[0] = call[1][0];
  return call[0] == rows ? MaybeShape(call[2]) : std::nullopt;
}

MaybeShape SquareMatricesShape(const RuleInput& call) {
  const Shape& a = call[0];
  return a.size() >= 2 && a.back() == a[a.size() - 2] ? MaybeShape(a) : std::nullopt;
}

MaybeShape SolvedShape(const RuleInput& call) {
  return SquareMatricesShape(call) ? MatmulShape(call) : std::nullopt;
}

constexpr auto kFamilies = std::to_array<Family>({
    {"elementwise", ElementwiseShape},
    {"same_shape", SameShape},
    {"slice", SliceShape, {"starts", "stops", "steps", "axes"}, Access::kViews},
    {"assign_slice", AssignSliceShape, {"starts", "stops", "steps", "axes"}, Access::kAssigns},
    {"diagonal", DiagonalShape, {"offset"}, Access::kViews},
    {"reshape", ReshapeShape, {"shape"}, Access::kViewsIfDense},
    {"permute_dims", PermutedShape, {"axes"}, Access::kViews},
    {"broadcast_to", BroadcastToShape, {"shape"}, Access::kViews},
    {"expand_dims", ExpandedShape, {"axes"}, Access::kViews},
    {"squeeze", SqueezedShape, {"axes"}, Access::kViews},
    {"moveaxis", MovedShape, {"source", "destination"}, Access::kViews},
    {"along_axes", AlongAxesShape, {"axes", "axis"}, Access::kViews},
    {"roll", RolledShape, {"shifts", "axes"}},
    {"scan", ScanShape, {"axis", "include_initial"}},
    {"triangle", TriangleShape},
    {"reduction", ReducedShape<false>, {"axes", "axis", "keepdims"}},
    {"extremum", ReducedShape<true>, {"axes", "axis", "keepdims"}},
    {"dot", DotShape},
    {"gemv", GemvShape, {"trans"}},
    {"matmul", MatmulShape},
    {"outer", OuterShape},
    {"vecdot", VecdotShape, {"axis"}},
    {"concat", ConcatShape, {"axis"}},
    {"stack", StackShape, {"axis"}},
    {"gather", GatherShape, {}, Access::kPicksSome},
    {"scatter", ScatterShape, {}, Access::kAssigns},
    {"take", TakeShape, {"axis"}, Access::kPicksSome},
    {"range", RangeShape, {"count"}},
    {"eye", EyeShape, {"rows", "columns"}},
    {"fill", FillShape, {"shape"}},
    {"partition", PartitionedShape, {"axis", "kth"}},
    {"bincount", BincountShape, {"length"}},
    {"histogram", HistogramShape},
    {"correlate", CorrelatedShape},
    {"ranking", RankedShape, {"axis", "count", "k"}},
    {"take_along_axis", TakenAlongAxisShape, {"axis"}},
    {"diff", DiffShape, {"axis", "n"}},
    {"isin", FirstShape},
    {"searchsorted", SearchedShape},
    {"interp", InterpolatedShape},
    {"place", PlacedShape},
    {"scatter_entries", ScatteredEntriesShape},
    {"square_matrices", SquareMatricesShape},
    {"solve", SolvedShape},
    // The shapes of these depend on the data, so their rules only tell whether a call is valid.
    {"unique", FirstShape},
    {"nonzero", SameShapeWithAxes},
    {"extract", SameShapeWithAxes},
});

}  // namespace

const Family* Family::Find(std::string_view name) {
  const auto* const family = std::ranges::find(kFamilies, name, &Family::name);
  return family == kFamilies.end() ? nullptr : family;
}

std::optional<Shape> Family::ShapeFor(const Question& question, const Attributes& defaults) const {
  for (const TensorType* operand : question.operands) {
    if (!IsModest(operand->shape)) return std::nullopt;
  }
  MaybeShape shape = rule(RuleInput(question, defaults));
  if (shape && !IsModest(*shape)) shape.reset();
  return shape;
}

}  // namespace tensoryard::client
