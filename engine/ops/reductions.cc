// Sums, products and extremes, and running totals.

#include <algorithm>
#include <limits>

#include "engine/backend/ordering.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

constexpr double IdentityOf(Reduction reduction) { return reduction == Reduction::kSum ? 0 : 1; }

DType TotalDType(Composer& c, DType input, const Settings& settings) {
  const DType widened = WidenedForTotals(input);
  const absl::StatusOr<DType> dtype = settings.DTypeOr(widened);
  c.Fail(dtype.ok() ? CheckConvertible(input, *dtype) : dtype.status());
  if (dtype.value_or(widened) == DType::kBool) c.Fail(TypeError("cannot total in bool"));
  return dtype.value_or(widened);
}

// Totals are taken at full width anyway, so a conversion that changes no total is left out.
Term AsTermsOf(Composer& c, const Term& x, DType dtype) {
  const bool is_needless =
      IsIntegerOrBool(x.dtype())
          ? IsIntegerOrBool(dtype)
          : Promote(x.dtype(), dtype) == dtype && IsComplex(x.dtype()) == IsComplex(dtype);
  return is_needless ? x : c.Convert(x, dtype);
}

template <Reduction kReduction>
Terms Accumulate(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = c.Axes(settings.Find<IntList>("axes"), x[0].rank());
  const DType dtype = TotalDType(c, x[0].dtype(), settings);
  return {c.Total(AsTermsOf(c, x[0], ComputeType(dtype)), axes, settings.Get<bool>("keepdims"),
                  {kReduction, dtype}, IdentityOf(kReduction))};
}

template <Reduction kReduction>
Terms Extreme(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = c.Axes(settings.Find<IntList>("axes"), x[0].rank());
  if (IsComplex(x[0].dtype())) return c.Fail(TypeError("is not defined for %v", x[0].dtype()));
  for (const std::int64_t axis : axes) {
    if (x[0].shape()[axis] == 0)
      return c.Fail(InvalidArgument("axis %d of %v is empty", axis, x[0].type));
  }
  return {c.Total(x[0], axes, settings.Get<bool>("keepdims"), {kReduction, x[0].dtype()}, 0)};
}

// The maximum or minimum that ignores NaN. Each NaN is replaced by the infinity that every other
// value beats. If a total is that infinity, its terms may all have been NaN, and it should then be
// NaN too. Only in that rare case does a second pass look for such totals.
template <Reduction kReduction>
Terms ExtremeOfNumbers(Composer& c, const Terms& x, const Settings& settings) {
  if (!IsRealFloat(x[0].dtype())) return Extreme<kReduction>(c, x, settings);
  using Limits = std::numeric_limits<double>;
  constexpr bool kIsMaximum = kReduction == Reduction::kMaximum;
  const Term values = c.Convert(x[0], ComputeType(x[0].dtype()));
  const Term loser =
      c.Scalar(kIsMaximum ? -Limits::infinity() : Limits::infinity(), values.dtype());
  const Terms best =
      Extreme<kReduction>(c, {c(kIsMaximum ? "fmax" : "fmin", {values, loser})}, settings);
  if (!c.ok()) return {};
  if (!c.Peek(c("equal", {best[0], loser})).value_or(true))
    return {c.Convert(best[0], x[0].dtype())};
  const Terms is_all_nan = Extreme<Reduction::kMinimum>(c, {c("isnan", {values})}, settings);
  if (!c.ok()) return {};
  const Term nan = c.Scalar(Limits::quiet_NaN(), values.dtype());
  return {c.Convert(c("where", {is_all_nan[0], nan, best[0]}), x[0].dtype())};
}

template <Reduction kReduction>
Terms IndexOfExtreme(Composer& c, const Terms& x, const Settings& settings) {
  const auto* given = settings.Find<std::int64_t>("axis");
  const Shape axes =
      given == nullptr ? c.Axes(nullptr, x[0].rank()) : Shape{c.Axis(*given, x[0].rank())};
  c.Fail(RequireOrdered(x[0].dtype()));
  if (!c.ok()) return {};
  if (std::ranges::any_of(axes, [&](std::int64_t axis) { return x[0].shape()[axis] == 0; }))
    return c.Fail(InvalidArgument("there is nothing to choose from in %v", x[0].type));
  return {c.Total(x[0], axes, settings.Get<bool>("keepdims"), {kReduction, DType::kInt64}, 0)};
}

template <Reduction kReduction>
Terms Cumulate(Composer& c, const Terms& x, const Settings& settings) {
  const int axis = c.Axis(settings.Get<std::int64_t>("axis"), x[0].rank());
  const DType dtype = TotalDType(c, x[0].dtype(), settings);
  if (!c.ok()) return {};
  const Term totals = c.RunningTotals(AsTermsOf(c, x[0], dtype), axis, {kReduction, dtype});
  if (!settings.Get<bool>("include_initial")) return {totals};
  Shape shape = x[0].shape();
  shape[axis] = 1;
  return {c.Concat({c.Full(shape, IdentityOf(kReduction), dtype), totals}, axis)};
}

template <Reduction kReduction>
Terms RunningExtreme(Composer& c, const Terms& x, const Settings& settings) {
  const int axis = c.Axis(settings.Get<std::int64_t>("axis"), x[0].rank());
  const DType dtype = x[0].dtype();
  c.Fail(RequireOrdered(dtype));
  if (!c.ok()) return {};
  return {c.RunningTotals(c.Convert(x[0], OrderedDType(dtype)), axis, {kReduction, dtype})};
}

}  // namespace

std::vector<Op> ReductionOps() {
  const std::vector<AttributeSpec> over = {AxesAttribute(), KeepdimsAttribute()};
  const std::vector<AttributeSpec> totalled = {AxesAttribute(), KeepdimsAttribute(),
                                               DTypeAttribute()};
  const std::vector<AttributeSpec> along = {
      Optional("axis", AttributeType::kInt, "By default x is taken flat."), KeepdimsAttribute()};
  const std::vector<AttributeSpec> running = {
      AxisAttribute(-1), DTypeAttribute(),
      Defaulted("include_initial", false, "Start with the total of nothing.")};
  std::vector<Op> ops = {
      {.info = {"sum", "The sum, taken pairwise. Integers widen to 64 bits.", {"x"}, totalled},
       .compose = Accumulate<Reduction::kSum>,
       .family = "reduction"},
      {.info = {"prod", "The product. Integers widen to 64 bits.", {"x"}, totalled},
       .compose = Accumulate<Reduction::kProduct>,
       .family = "reduction"},
      {.info = {"max", "The largest value, or NaN.", {"x"}, over},
       .compose = Extreme<Reduction::kMaximum>,
       .family = "extremum"},
      {.info = {"min", "The smallest value, or NaN.", {"x"}, over},
       .compose = Extreme<Reduction::kMinimum>,
       .family = "extremum"},
      {.info = {"nanmax", "The largest value but NaN, or NaN if there is no other.", {"x"}, over},
       .compose = ExtremeOfNumbers<Reduction::kMaximum>,
       .family = "extremum"},
      {.info = {"nanmin", "The smallest value but NaN, or NaN if there is no other.", {"x"}, over},
       .compose = ExtremeOfNumbers<Reduction::kMinimum>,
       .family = "extremum"},
      {.info = {"argmax", "The index of the first largest value, or NaN.", {"x"}, along},
       .compose = IndexOfExtreme<Reduction::kArgMax>,
       .family = "extremum"},
      {.info = {"argmin", "The index of the first smallest value, or NaN.", {"x"}, along},
       .compose = IndexOfExtreme<Reduction::kArgMin>,
       .family = "extremum"},
      {.info = {"cumulative_sum", "The running sums along an axis.", {"x"}, running},
       .compose = Cumulate<Reduction::kSum>,
       .family = "scan"},
      {.info = {"cumulative_prod", "The running products along an axis.", {"x"}, running},
       .compose = Cumulate<Reduction::kProduct>,
       .family = "scan"},
  };
  for (Op& op : ops) op.fuses = true;
  // These two do not fuse, since a client takes an op of their family that does for a view.
  ops.push_back({.info = {"cumulative_max",
                          "The running maxima along an axis. NaN carries on.",
                          {"x"},
                          {AxisAttribute(-1)}},
                 .compose = RunningExtreme<Reduction::kMaximum>,
                 .family = "along_axes"});
  ops.push_back({.info = {"cumulative_min",
                          "The running minima along an axis. NaN carries on.",
                          {"x"},
                          {AxisAttribute(-1)}},
                 .compose = RunningExtreme<Reduction::kMinimum>,
                 .family = "along_axes"});
  return ops;
}

}  // namespace tensoryard
