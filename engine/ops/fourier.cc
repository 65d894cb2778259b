// Fourier transforms over any axes. They compute in complex128, and round once for each axis.

#include <cmath>

#include "engine/ops/composer.h"
#include "engine/ops/fourier_plan.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> DftRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(AxisOf(settings, operands[0].rank()).status());
  return ResultTypes{
      TensorType{Promote(WorkingFloat(operands[0].dtype), DType::kComplex64), operands[0].shape}};
}

absl::StatusOr<Tensors> RunDft(const OpCall& call) {
  using Number = FourierPlan::Number;
  const Executor& host = call.executor;
  const TensorType& type = call.result_type();
  if (type.element_count() == 0) return OneResult(host.Allocate(type));
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(call.settings, type.rank()));
  TY_ASSIGN_OR_RETURN(const Lines lines, Lines::Of(host, call.operands[0], axis, DType::kComplex128,
                                                   /*to_change=*/true));
  TY_ASSIGN_OR_RETURN(const FourierPlan plan, FourierPlan::Create(host, lines.length));
  const std::int64_t tasks = std::clamp<std::int64_t>(type.element_count() / (16 * kKiB), 1,
                                                      std::min<std::int64_t>(lines.count, 16));
  TY_ASSIGN_OR_RETURN(const Tensor scratch,
                      host.Allocate({DType::kComplex128, {tasks, plan.scratch_size()}}));
  const bool inverse = call.settings.Get<bool>("inverse");
  const double scale = call.settings.Get<double>("scale");
  TY_RETURN_IF_ERROR(host.stream().ForEach(tasks, [&](std::int64_t task) {
    for (std::int64_t i = task; i < lines.count && !host.stream().cancelled(); i += tasks) {
      const std::span line(lines.line<Number>(i), lines.length);
      plan.Forward(line.data(), ElementsOf<Number>(scratch) + (task * plan.scratch_size()));
      if (inverse) std::reverse(line.begin() + 1, line.end());
      for (Number& value : line) value = {value.real * scale, value.imag * scale};
    }
  }));
  return OneResult(type.dtype == DType::kComplex128 ? lines.Restored()
                                                    : host.Copy(lines.Restored(), type.dtype));
}

// Cut short, or padded with zeros.
Term Resized(Composer& c, const Term& x, int axis, std::int64_t length) {
  if (length <= x.extent(axis) || !c.ok()) return c.Slice(x, axis, 0, length);
  Shape padding = x.shape();
  padding[axis] = length - padding[axis];
  return c.Concat({x, c.Full(padding, 0, x.dtype())}, axis);
}

enum class Spectrum : std::uint8_t { kWhole, kToHalf, kFromHalf };

class Transform {
 public:
  Transform(Composer& c, const Term& x, const Settings& settings, bool inverse)
      : c_(c),
        inverse_(inverse),
        norm_(settings.Get<std::string>("norm")),
        axes_(c.Axes(settings.Find<IntList>("axes"), x.rank())),
        lengths_(settings.Find<IntList>("lengths")) {
    if (norm_ != "backward" && norm_ != "ortho" && norm_ != "forward")
      c.Fail(InvalidArgument("norm must be backward, ortho or forward, got %s", Quoted(norm_)));
    if (lengths_ != nullptr && lengths_->size() != axes_.size())
      c.Fail(InvalidArgument("needs a length for each of %d axes, got %d", axes_.size(),
                             lengths_->size()));
  }

  Term Apply(Term x, Spectrum spectrum) const {
    if (spectrum != Spectrum::kWhole && axes_.empty()) c_.Fail(InvalidArgument("needs an axis"));
    if (spectrum == Spectrum::kToHalf && IsComplex(x.dtype()))
      c_.Fail(TypeError("needs real input, got %v", x.type));
    x = c_.Convert(x, Promote(WorkingFloat(x.dtype()),
                              spectrum == Spectrum::kToHalf ? DType::kFloat32 : DType::kComplex64));
    for (std::size_t step = 0; step < axes_.size() && c_.ok(); ++step) {
      // The last axis is the one that is halved, so it comes while the other side is real.
      const std::size_t i = spectrum == Spectrum::kToHalf ? axes_.size() - 1 - step : step;
      x = Along(x, i, i + 1 == axes_.size() ? spectrum : Spectrum::kWhole);
    }
    return x;
  }

 private:
  Term Along(const Term& x, std::size_t i, Spectrum spectrum) const {
    const int axis = static_cast<int>(axes_[i]);
    const std::int64_t given = lengths_ == nullptr ? -1 : (*lengths_)[i];
    const bool from_half = spectrum == Spectrum::kFromHalf;
    const std::int64_t n = given != -1                        ? given
                           : from_half && lengths_ == nullptr ? 2 * (x.extent(axis) - 1)
                                                              : x.extent(axis);
    if (n < 1 || n > kMaxTensorBytes) {
      c_.Fail(InvalidArgument("cannot transform %d points", n));
      return x;
    }
    Term line = Resized(c_, x, axis, from_half ? (n / 2) + 1 : n);
    if (from_half)
      line = c_.Concat({line, c_.Conjugated(c_.Slice(line, axis, (n - 1) / 2, 0, -1))}, axis);
    const auto points = static_cast<double>(n);
    const double scale = norm_ == "ortho"                    ? 1 / std::sqrt(points)
                         : (norm_ == "backward") == inverse_ ? 1 / points
                                                             : 1;
    line =
        c_("dft", {line}, {{"axis", std::int64_t{axis}}, {"inverse", inverse_}, {"scale", scale}});
    return from_half ? c_("real", {line})
                     : c_.Slice(line, axis, 0, spectrum == Spectrum::kToHalf ? (n / 2) + 1 : n);
  }

  Composer& c_;
  const bool inverse_;
  const std::string norm_;
  const Shape axes_;
  const IntList* const lengths_;
};

template <bool kInverse, Spectrum kSpectrum>
Terms Fourier(Composer& c, const Terms& x, const Settings& settings) {
  return {Transform(c, x[0], settings, kInverse).Apply(x[0], kSpectrum)};
}

template <bool kInverse>
Terms ShiftSpectrum(Composer& c, const Terms& x, const Settings& settings) {
  const Shape axes = c.Axes(settings.Find<IntList>("axes"), x[0].rank());
  IntList shifts;
  for (const std::int64_t axis : axes) shifts.push_back(x[0].shape()[axis] / (kInverse ? -2 : 2));
  return {c("roll", x, {{"shifts", shifts}, {"axes", AsList(axes)}})};
}

template <bool kHalf>
Terms Frequencies(Composer& c, const Terms& spacing, const Settings& settings) {
  const auto n = settings.Get<std::int64_t>("n");
  c.RequireRank(spacing[0], 0, 0);
  if (n < 1) return c.Fail(InvalidArgument("n must be at least 1, got %d", n));
  const Term cycles =
      kHalf ? c.Range((n / 2) + 1)
            : c("ifftshift", {c("arange", {c.Index(-(n / 2)), c.Index(1)}, {{"count", n}})});
  const Term span = c("multiply", {spacing[0], c.Scalar(static_cast<double>(n), DType::kFloat64)});
  return {c.Convert(c("divide", {cycles, span}), FloatFor(spacing[0].dtype()))};
}

double CostOfTransforming(OperandTypes /*operands*/) { return 50; }

}  // namespace

std::vector<Op> FourierOps() {
  using enum Spectrum;
  const std::vector<AttributeSpec> over = {
      AxesAttribute(),
      Optional("lengths", AttributeType::kIntList,
               "The points along each axis, to cut or pad to; -1 for all of them."),
      Defaulted(
          "norm", std::string("backward"),
          "Which way divides by the points: backward, forward, or ortho for both by the root.")};
  const AttributeSpec n = Required("n", AttributeType::kInt, "The number of points.");
  return {
      {.info = {"dft",
                "The discrete Fourier transform along one axis.",
                {"x"},
                {AxisAttribute(-1), Defaulted("inverse", false, "With a positive exponent."),
                 Defaulted("scale", 1.0, "Multiplies the result.")}},
       .rule = DftRule,
       .run = RunDft,
       .cost_per_element = CostOfTransforming,
       .runs_on_host = true},
      {.info = {"fftn", "The Fourier transform.", {"x"}, over},
       .compose = Fourier<false, kWhole>,
       .uses_host_ops = true},
      {.info = {"ifftn", "The inverse of fftn.", {"x"}, over},
       .compose = Fourier<true, kWhole>,
       .uses_host_ops = true},
      {.info = {"rfftn", "fftn of real values, with half of the last axis.", {"x"}, over},
       .compose = Fourier<false, kToHalf>,
       .uses_host_ops = true},
      {.info = {"irfftn", "The inverse of rfftn.", {"x"}, over},
       .compose = Fourier<true, kFromHalf>,
       .uses_host_ops = true},
      {.info = {"hfftn",
                "The real fftn of a Hermitian signal, from half of its last axis.",
                {"x"},
                over},
       .compose = Fourier<false, kFromHalf>,
       .uses_host_ops = true},
      {.info = {"ihfftn", "The inverse of hfftn.", {"x"}, over},
       .compose = Fourier<true, kToHalf>,
       .uses_host_ops = true},
      {.info = {"fftshift", "A spectrum with zero in the middle.", {"x"}, {AxesAttribute()}},
       .compose = ShiftSpectrum<false>},
      {.info = {"ifftshift", "The inverse of fftshift.", {"x"}, {AxesAttribute()}},
       .compose = ShiftSpectrum<true>},
      {.info =
           {"fftfreq", "The frequencies of fftn, for samples this far apart.", {"spacing"}, {n}},
       .compose = Frequencies<false>,
       .uses_host_ops = true},
      {.info = {"rfftfreq", "The frequencies of rfftn.", {"spacing"}, {n}},
       .compose = Frequencies<true>,
       .uses_host_ops = true},
  };
}

}  // namespace tensoryard
