#include <algorithm>

#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

Shape ReducedAxes(Composer& c, const Term& x, const Settings& settings) {
  return c.Axes(settings.Find<IntList>("axes"), x.rank());
}

// The sum over so many fewer than its terms, in the working float.
Term Average(Composer& c, const Term& x, const Shape& axes, bool keepdims, double fewer = 0) {
  const DType dtype = WorkingFloat(x.dtype());
  double count = 1;
  for (const std::int64_t axis : axes)
    count *= static_cast<double>(x.extent(static_cast<int>(axis)));
  const Term sum =
      c("sum", {x},
        {{"axes", AsList(axes)}, {"keepdims", keepdims}, {"dtype", std::string(Name(dtype))}});
  return c("divide",
           {sum, c.Scalar(count > fewer ? count - fewer : std::numeric_limits<double>::quiet_NaN(),
                          dtype)});
}

Terms Mean(Composer& c, const Terms& x, const Settings& settings) {
  return {
      c.Convert(Average(c, x[0], ReducedAxes(c, x[0], settings), settings.Get<bool>("keepdims")),
                FloatFor(x[0].dtype()))};
}

template <bool kRoot>
Terms Spread(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = ReducedAxes(c, x[0], settings);
  Term deviation = c("subtract", {x[0], Average(c, x[0], axes, true)});
  if (IsComplex(deviation.dtype())) deviation = c("abs", {deviation});
  deviation = c("square", {deviation});
  const Term variance = Average(c, deviation, axes, settings.Get<bool>("keepdims"),
                                settings.Get<double>("correction"));
  return {
      c.Convert(kRoot ? c("sqrt", {variance}) : variance, ComponentType(FloatFor(x[0].dtype())))};
}

template <bool kAll>
Terms Truth(Composer& c, const Terms& x, const Settings& settings) {
  return {c.ReduceOr(kAll ? 1 : 0, kAll ? "min" : "max", c.Convert(x[0], DType::kBool),
                     ReducedAxes(c, x[0], settings), settings.Get<bool>("keepdims"))};
}

Terms CountNonzero(Composer& c, const Terms& x, const Settings& settings) {
  return {c.Reduce("sum", c.Convert(x[0], DType::kBool), ReducedAxes(c, x[0], settings),
                   settings.Get<bool>("keepdims"))};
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
      Defaulted("correction", 0.0, "Taken from the count; 1 for a sample.")};
  return {
      {.info = {"mean", "The arithmetic mean.", {"x"}, over}, .compose = Mean},
      {.info = {"var", "The variance.", {"x"}, corrected}, .compose = Spread<false>},
      {.info = {"std", "The standard deviation.", {"x"}, corrected}, .compose = Spread<true>},
      {.info = {"all", "Whether no value is zero.", {"x"}, over}, .compose = Truth<true>},
      {.info = {"any", "Whether some value is not zero.", {"x"}, over}, .compose = Truth<false>},
      {.info = {"count_nonzero", "How many values are not zero.", {"x"}, over},
       .compose = CountNonzero},
      {.info = {"diff",
                "The differences of neighbours.",
                {"x"},
                {AxisAttribute(-1), Defaulted("n", std::int64_t{1}, "How often to take them.")}},
       .compose = Diff},
  };
}

}  // namespace tensoryard
