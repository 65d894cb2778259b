// Sums of exponentials. Each is taken relative to the largest term, so that none overflows.

#include <limits>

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

Terms Softmax(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = c.Axes(settings.Find<IntList>("axes"), x[0].rank());
  c.Fail(RequireOrdered(x[0].dtype()));
  if (!c.ok()) return {};
  const DType dtype = FloatFor(x[0].dtype());
  if (x[0].type.element_count() == 0) return {c.Convert(x[0], dtype)};
  const Term values = c.Convert(x[0], WorkingFloat(dtype));
  const Term grown = c("exp", {c("subtract", {values, PeakOf(c, values, axes)})});
  // Beyond the caches, to store the exponentials takes as long as to compute them twice.
  if (grown.type.byte_size() < Threshold(kStreamingBytes, kKiB)) c.Settle(grown);
  const Term total = c.Total(grown, axes, /*keepdims=*/true, {Reduction::kSum, grown.dtype()}, 0);
  return {c.Convert(c("divide", {grown, total}), dtype)};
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
