#include <algorithm>

#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

Shape ReducedAxes(Composer& c, const Term& x, const Settings& settings) {
  return c.Axes(settings.Find<IntList>("axes"), x.rank());
}

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double TermCount(const Term& x, const Shape& axes) {
  double count = 1;
  for (const std::int64_t axis : axes) count *= static_cast<double>(x.shape()[axis]);
  return count;
}

Term Average(Composer& c, const Term& x, const Shape& axes, bool keepdims) {
  const DType dtype = FloatFor(x.dtype());
  return c.Total(c.Convert(x, dtype), axes, keepdims,
                 {Reduction::kSum, dtype, {.divisor = TermCount(x, axes)}}, kNan);
}

Terms Mean(Composer& c, const Terms& x, const Settings& settings) {
  return {Average(c, x[0], ReducedAxes(c, x[0], settings), settings.Get<bool>("keepdims"))};
}

// The kernel takes distances from some centre, and corrects for the centre's not being the mean.
Term RealSpread(Composer& c, const Term& x, const Shape& axes, bool keepdims, Totalling totalling) {
  Term distances = c.Convert(x, DType::kFloat64);
  if (x.type.element_count() > 0 && WorkingFloat(x.dtype()) == DType::kFloat32) {
    // float64 has so many digits to spare that the first term will do, which saves a pass.
    distances = c("subtract", {distances, c.First(distances, axes)});
    totalling.reduction = Reduction::kModerateSpread;
  } else {
    // Halving keeps the distances finite.
    const Term half = c.Scalar(0.5, DType::kFloat64);
    distances = c("subtract", {c("multiply", {distances, half}),
                               c("multiply", {Average(c, distances, axes, true), half})});
    totalling.finishing.divisor /= 4;
  }
  return c.Total(distances, axes, keepdims, totalling, 0 / totalling.finishing.divisor);
}

template <bool kRoot>
Terms Spread(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = ReducedAxes(c, x[0], settings);
  const bool keepdims = settings.Get<bool>("keepdims");
  const double freedom = TermCount(x[0], axes) - settings.Get<double>("correction");
  const Finishing finishing = {.divisor = freedom > 0 ? freedom : kNan, .takes_root = kRoot};
  const DType dtype = ComponentType(FloatFor(x[0].dtype()));
  if (!IsComplex(x[0].dtype()))
    return {RealSpread(c, x[0], axes, keepdims, {Reduction::kSpread, dtype, finishing})};
  Terms parts;
  for (const char* part : {"real", "imag"}) {
    parts.push_back(RealSpread(c, c(part, x), axes, keepdims,
                               {Reduction::kSpread, DType::kFloat64, finishing}));
  }
  return {c.Convert(c(kRoot ? "hypot" : "add", parts), dtype)};
}

template <bool kAll>
Terms Truth(Composer& c, const Terms& x, const Settings& settings) {
  return {c.Total(c.Convert(x[0], DType::kBool), ReducedAxes(c, x[0], settings),
                  settings.Get<bool>("keepdims"),
                  {kAll ? Reduction::kMinimum : Reduction::kMaximum, DType::kBool}, kAll ? 1 : 0)};
}

Terms CountNonzero(Composer& c, const Terms& x, const Settings& settings) {
  return {c.Total(c.Convert(x[0], DType::kBool), ReducedAxes(c, x[0], settings),
                  settings.Get<bool>("keepdims"), {Reduction::kSum, DType::kInt64}, 0)};
}

Terms Diff(Composer& c, const Terms& x, const Settings& settings) {
  constexpr std::int64_t kHighestOrder = 1000;
  const int axis = c.Axis(settings.Get<std::int64_t>("axis"), x[0].rank());
  const std::int64_t order = settings.Get<std::int64_t>("n");
  if (order < 0 || order > kHighestOrder)
    return c.Fail(InvalidArgument("n must be from 0 to %d, got %d", kHighestOrder, order));
  Term result = x[0];
  for (std::int64_t i = 0; i < std::min(order, x[0].extent(axis)); ++i) {
    result = c(result.dtype() == DType::kBool ? "not_equal" : "subtract",
               {c.Slice(result, axis, 1), c.Slice(result, axis, 0, -1)});
  }
  return {result};
}

}  // namespace

std::vector<Op> StatisticsOps() {
  const std::vector<AttributeSpec> over = {AxesAttribute(), KeepdimsAttribute()};
  const std::vector<AttributeSpec> corrected = {
      AxesAttribute(), KeepdimsAttribute(),
      Neutral(Defaulted("correction", 0.0, "Taken from the count; 1 for a sample."))};
  return {
      {.info = {"mean", "The arithmetic mean.", {"x"}, over},
       .compose = Mean,
       .fuses = true,
       .family = "reduction"},
      {.info = {"var", "The variance.", {"x"}, corrected},
       .compose = Spread<false>,
       .fuses = true,
       .family = "reduction"},
      {.info = {"std", "The standard deviation.", {"x"}, corrected},
       .compose = Spread<true>,
       .fuses = true,
       .family = "reduction"},
      {.info = {"all", "Whether no value is zero.", {"x"}, over},
       .compose = Truth<true>,
       .fuses = true,
       .family = "reduction"},
      {.info = {"any", "Whether some value is not zero.", {"x"}, over},
       .compose = Truth<false>,
       .fuses = true,
       .family = "reduction"},
      {.info = {"count_nonzero", "How many values are not zero.", {"x"}, over},
       .compose = CountNonzero,
       .fuses = true,
       .family = "reduction"},
      {.info = {"diff",
                "The differences of neighbours.",
                {"x"},
                {AxisAttribute(-1), Defaulted("n", std::int64_t{1}, "How often to take them.")}},
       .compose = Diff,
       .family = "diff"},
  };
}

}  // namespace tensoryard
