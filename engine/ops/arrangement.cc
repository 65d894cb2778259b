// The rearrangements that are made of reshape, permute_dims, slice and concat.

#include <algorithm>

#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

Terms ExpandDims(Composer& c, const Terms& x, const Settings& settings) {
  const auto& asked = settings.Get<IntList>("axes");
  if (std::ssize(asked) > kMaxRank)
    return c.Fail(InvalidArgument("the rank may be at most %d", kMaxRank));
  Shape axes = c.Axes(&asked, x[0].rank() + static_cast<int>(asked.size()));
  std::ranges::sort(axes);
  Shape shape = x[0].shape();
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {c.Reshape(x[0], shape)};
}

Terms Squeeze(Composer& c, const Terms& x, const Settings& settings) {
  Shape axes = c.Axes(&settings.Get<IntList>("axes"), x[0].rank());
  std::ranges::sort(axes, std::greater());
  Shape shape = x[0].shape();
  for (const std::int64_t axis : axes) {
    if (shape[axis] != 1)
      return c.Fail(InvalidArgument("axis %d of %v does not have length 1", axis, x[0].type));
    shape.erase(shape.begin() + axis);
  }
  return {c.Reshape(x[0], shape)};
}

Terms Flip(Composer& c, const Terms& x, const Settings& settings) {
  Term result = x[0];
  for (const std::int64_t axis : c.Axes(settings.Find<IntList>("axes"), x[0].rank()))
    result = c.Slice(result, static_cast<int>(axis), Composer::kEnd, -Composer::kEnd, -1);
  return {result};
}

Terms Moveaxis(Composer& c, const Terms& x, const Settings& settings) {
  const Shape from = c.Axes(&settings.Get<IntList>("source"), x[0].rank());
  const Shape to = c.Axes(&settings.Get<IntList>("destination"), x[0].rank());
  if (from.size() != to.size())
    return c.Fail(InvalidArgument("source and destination differ in length"));
  IntList order(x[0].rank(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x[0].rank(); ++axis) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return {c("permute_dims", {x[0]}, {{"axes", order}})};
}

Terms Stack(Composer& c, const Terms& parts, const Settings& settings) {
  const int axis = c.Axis(settings.Get<std::int64_t>("axis"), parts[0].rank() + 1);
  Terms expanded;
  for (const Term& part : parts) {
    if (part.shape() != parts[0].shape())
      return c.Fail(InvalidArgument("shapes must match, got %v and %v", parts[0].type, part.type));
    expanded.push_back(c.Expand(part, axis));
  }
  return {c.Concat(expanded, axis)};
}

// Repeats an axis as a whole, or each of its elements.
Term Repeated(Composer& c, const Term& x, int axis, std::int64_t times, bool each) {
  const Term expanded = c.Expand(x, each ? axis + 1 : axis);
  Shape shape = expanded.shape();
  if (!c.ok() || times == 1) return x;
  shape[each ? axis + 1 : axis] = times;
  const Term spread = c.Broadcast(expanded, shape);
  if (!c.ok()) return x;
  shape[axis] *= shape[axis + 1];
  shape.erase(shape.begin() + axis + 1);
  return c.Reshape(spread, shape);
}

Terms Tile(Composer& c, const Terms& x, const Settings& settings) {
  const auto& times = settings.Get<IntList>("repetitions");
  Term result = x[0];
  while (c.ok() && result.rank() < std::ssize(times)) result = c.Expand(result, 0);
  for (int i = 1; c.ok() && i <= std::ssize(times); ++i)
    result = Repeated(c, result, result.rank() - i, times[times.size() - i], false);
  return {result};
}

Terms Repeat(Composer& c, const Terms& x, const Settings& settings) {
  const auto* given = settings.Find<std::int64_t>("axis");
  const Term source = given == nullptr ? c.Flat(x[0]) : x[0];
  const int axis = c.Axis(given == nullptr ? 0 : *given, source.rank());
  if (x.size() == 1) return {Repeated(c, source, axis, settings.Get<std::int64_t>("times"), true)};
  const Term counts = c.Broadcast(x[1], {source.extent(axis)});
  return {c("take", {source, c("repeat_indices", {counts})}, {{"axis", std::int64_t{axis}}})};
}

}  // namespace

std::vector<Op> ArrangementOps() {
  const auto list = [](const char* name, const char* summary) {
    return Required(name, AttributeType::kIntList, summary);
  };
  return {
      {.info = {"expand_dims",
                "A view with new axes of length 1.",
                {"x"},
                {list("axes", "Their places in the result.")}},
       .compose = ExpandDims,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "expand_dims"},
      {.info =
           {"squeeze", "A view without some axes of length 1.", {"x"}, {list("axes", "Which.")}},
       .compose = Squeeze,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "squeeze"},
      {.info = {"flip", "A view with axes reversed.", {"x"}, {AxesAttribute()}},
       .compose = Flip,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "along_axes"},
      {.info = {"moveaxis",
                "A view with some axes moved.",
                {"x"},
                {list("source", "Which."), list("destination", "Where to.")}},
       .compose = Moveaxis,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "moveaxis"},
      {.info = {"stack",
                "Joins tensors of one shape along a new axis.",
                {"parts..."},
                {AxisAttribute(0)}},
       .compose = Stack,
       .family = "stack"},
      {.info = {"tile",
                "x repeated as a whole.",
                {"x"},
                {list("repetitions", "For each of the last axes.")}},
       .compose = Tile},
      {.info = {"repeat",
                "Each element repeated, as often as its count says.",
                {"x", "counts?"},
                {Optional("axis", AttributeType::kInt, "By default x is taken flat."),
                 Defaulted("times", std::int64_t{1}, "For all, without counts.")}},
       .compose = Repeat},
  };
}

}  // namespace tensoryard
