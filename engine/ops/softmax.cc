// Sums of exponentials. Each is taken relative to the largest term, so that none overflows.

#include <algorithm>
#include <limits>
#include <optional>

#include "engine/backend/thresholds.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

// The largest along the axes, which are kept. That of no values is minus infinity.
Term PeakOf(Composer& c, const Term& x, const Shape& axes) {
  return c.Total(x, axes, /*keepdims=*/true, {Reduction::kMaximum, x.dtype()},
                 -std::numeric_limits<double>::infinity());
}

// Gives the softmax, yet to be computed. `room` is null, or is where the caller will put the
// result, and may hold the exponentials until then.
Term SoftmaxOf(Composer& c, const Term& x, const Shape& axes, const Tensor* room) {
  const DType dtype = FloatFor(x.dtype());
  const Term values = c.Convert(x, WorkingFloat(dtype));
  Term grown = c("exp", {c("subtract", {values, PeakOf(c, values, axes)})});
  // Beyond the caches, to store the exponentials takes as long as to compute them twice.
  const bool fits_caches = grown.type.byte_size() < Threshold(kStreamingBytes, kKiB);
  if (fits_caches && room != nullptr && room->dtype() == grown.dtype()) {
    c.Fill(*room, grown);
    grown = c.Given(*room);
  } else if (fits_caches) {
    c.Settle(grown);
  }
  const Term total = c.Total(grown, axes, /*keepdims=*/true, {Reduction::kSum, grown.dtype()}, 0);
  return c.Convert(c("divide", {grown, total}), dtype);
}

std::int64_t ElementsInBand(DType dtype) {
  return Threshold(4 * kMiB, 256) / ItemSize(WorkingFloat(dtype));
}

// The outermost axis in memory, if x is large and that is not one of `axes`.
std::optional<int> BandAxis(const Expression& x, const Shape& axes) {
  if (x.type().element_count() < 2 * ElementsInBand(x.dtype())) return std::nullopt;
  const AxisOrder order = x.order();
  const int axis = *std::ranges::find_if(order, [&](int each) { return x.type().shape[each] > 1; });
  return std::ranges::count(axes, axis) == 0 ? std::optional(axis) : std::nullopt;
}

// Takes a band of x at a time, so that only the first of the passes reads it from memory.
void FillByBands(Composer& c, const Tensor& to, const Expression& x, const Shape& axes) {
  const std::optional<int> axis = BandAxis(x, axes);
  if (!axis) return c.Fill(to, SoftmaxOf(c, Term(x), axes, &to));
  const std::int64_t extent = x.type().shape[*axis];
  const std::int64_t step =
      std::max<std::int64_t>(ElementsInBand(x.dtype()) / (x.type().element_count() / extent), 1);
  for (std::int64_t first = 0; first < extent && c.ok(); first += step) {
    const std::int64_t end = std::min(first + step, extent);
    FillByBands(c, to.Part(*axis, first, end), x.Part(*axis, first, end), axes);
  }
}

Terms Softmax(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = c.Axes(settings.Find<IntList>("axes"), x[0].rank());
  c.Fail(RequireOrdered(x[0].dtype()));
  if (!c.ok()) return {};
  const TensorType type = {FloatFor(x[0].dtype()), x[0].shape()};
  if (type.element_count() == 0) return {c.Convert(x[0], type.dtype)};
  const Executor* host = c.host_executor();
  if (host == nullptr || !BandAxis(*x[0].value, axes)) return {SoftmaxOf(c, x[0], axes, nullptr)};
  const absl::StatusOr<Tensor> memory = host->Allocate(type);
  if (!memory.ok()) return c.Fail(memory.status());
  const Tensor result = memory->View(type.shape, StridesInOrder(type.shape, x[0].value->order()));
  FillByBands(c, result, *x[0].value, axes);
  return {c.Given(result)};
}

// The terms that equal the peak are counted apart from the rest. So a rest that is too small to
// change 1 still shows in a result near 0, and an infinite peak needs no special case.
Terms LogSumExp(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = c.Axes(settings.Find<IntList>("axes"), x[0].rank());
  const bool keepdims = settings.Get<bool>("keepdims");
  c.Fail(RequireOrdered(x[0].dtype()));
  if (!c.ok()) return {};
  const Term values = c.Convert(x[0], WorkingFloat(x[0].dtype()));
  const Term peak = PeakOf(c, values, axes);
  const Term is_peak = c("equal", {values, peak});
  const Term lesser =
      c("where", {is_peak, c.Scalar(0, values.dtype()), c("exp", {c("subtract", {values, peak})})});
  const Term rest = c.Total(lesser, axes, keepdims, {Reduction::kSum, DType::kFloat64}, 0);
  const Term peaks = c.Total(c.Convert(is_peak, values.dtype()), axes, keepdims,
                             {Reduction::kSum, DType::kFloat64}, 0);
  const Term excess = c("add", {c("subtract", {peaks, c.Scalar(1, DType::kFloat64)}), rest});
  const Term result =
      c("add", {c("log1p", {c.Convert(excess, values.dtype())}), c.Reshape(peak, rest.shape())});
  return {c.Convert(result, FloatFor(x[0].dtype()))};
}

}  // namespace

std::vector<Op> SoftmaxOps() {
  return {
      {.info = {"softmax",
                "exp(x) over its sum along the axes, without overflow.",
                {"x"},
                {AxesAttribute()}},
       .compose = Softmax,
       .family = "along_axes"},
      {.info = {"logsumexp",
                "log(sum(exp(x))), without overflow.",
                {"x"},
                {AxesAttribute(), KeepdimsAttribute()}},
       .compose = LogSumExp,
       .fuses = true,
       .family = "reduction"},
  };
}

}  // namespace tensoryard
