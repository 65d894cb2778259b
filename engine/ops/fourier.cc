// Fourier transforms over any axes. They compute in their result's precision.

#include <cmath>

#include "engine/backend/thresholds.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

Spectrum SpectrumOf(const Settings& settings) {
  if (settings.Find<std::int64_t>("from_half") != nullptr) return Spectrum::kFromHalf;
  return settings.Get<bool>("to_half") ? Spectrum::kToHalf : Spectrum::kWhole;
}

absl::StatusOr<ResultTypes> DftRule(OperandTypes operands, const Settings& settings) {
  const TensorType& x = operands[0];
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(settings, x.rank()));
  TensorType type = {Promote(WorkingFloat(x.dtype), DType::kComplex64), x.shape};
  if (const auto* points = settings.Find<std::int64_t>("from_half")) {
    if (settings.Get<bool>("to_half"))
      return InvalidArgument("takes to_half or from_half, not both");
    if (*points < 1 || (*points / 2) + 1 != x.shape[axis])
      return InvalidArgument("%v is not half the spectrum of %d points", x, *points);
    type.dtype = ComponentType(type.dtype);
    type.shape[axis] = *points;
  } else if (settings.Get<bool>("to_half")) {
    if (IsComplex(x.dtype)) return TypeError("needs real input, got %v", x);
    if (x.shape[axis] == 0) return InvalidArgument("cannot transform 0 points");
    type.shape[axis] = (x.shape[axis] / 2) + 1;
  }
  return ResultTypes{std::move(type)};
}

absl::StatusOr<Tensors> RunDft(const OpCall& call) {
  const Tensor& x = call.operands[0];
  const TensorType& type = call.result_type();
  TY_ASSIGN_OR_RETURN(const Tensor memory, call.executor.Allocate(type));
  if (type.element_count() == 0) return Tensors{memory};
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(call.settings, type.rank()));
  FourierArgs args = {.dtype = Promote(type.dtype, DType::kComplex64),
                      .spectrum = SpectrumOf(call.settings),
                      .inverse = call.settings.Get<bool>("inverse"),
                      .scale = call.settings.Get<double>("scale"),
                      .length = std::max(x.shape()[axis], type.shape[axis])};
  // The axes keep the order that they lie in, except that a real signal's must be the last. So must
  // a long line's, which is transformed by itself, and would use little of each cache line.
  AxisOrder order = OrderOf(x.shape(), x.strides()).value_or(RowMajorOrder(x.shape()));
  if (args.spectrum != Spectrum::kWhole || args.length == 1 ||
      args.length > Threshold(FourierArgs::kLongestSideBySide, 512)) {
    order.erase(std::ranges::remove(order, axis).begin(), order.end());
    order.push_back(axis);
  }
  Shape shape;
  Strides strides;
  for (const int each : order) {
    if (each == axis) args.outer = ElementCount(shape);
    shape.push_back(x.shape()[each]);
    strides.push_back(x.strides()[each]);
  }
  args.inner = x.element_count() / args.outer / x.shape()[axis];
  const DType dtype = args.spectrum == Spectrum::kToHalf ? ComponentType(args.dtype) : args.dtype;
  TY_ASSIGN_OR_RETURN(const Tensor dense, call.executor.Dense(x.View(shape, strides), dtype));
  TY_ASSIGN_OR_RETURN(args.in, call.executor.Data(dense));
  TY_ASSIGN_OR_RETURN(args.out, call.executor.Data(memory));
  TY_RETURN_IF_ERROR(call.executor.stream().Fourier(args));
  return Tensors{memory.View(type.shape, StridesInOrder(type.shape, order))};
}

// Cut short, or padded with zeros.
Term Resized(Composer& c, const Term& x, int axis, std::int64_t length) {
  if (length <= x.extent(axis) || !c.ok()) return c.Slice(x, axis, 0, length);
  Shape padding = x.shape();
  padding[axis] = length - padding[axis];
  return c.Concat({x, c.Full(padding, 0, x.dtype())}, axis);
}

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
    const auto points = static_cast<double>(n);
    const double scale = norm_ == "ortho"                    ? 1 / std::sqrt(points)
                         : (norm_ == "backward") == inverse_ ? 1 / points
                                                             : 1;
    Attributes how = {{"axis", std::int64_t{axis}},
                      {"inverse", inverse_},
                      {"scale", scale},
                      {"to_half", spectrum == Spectrum::kToHalf}};
    if (from_half) how.emplace_back("from_half", n);
    return c_("dft", {Resized(c_, x, axis, from_half ? (n / 2) + 1 : n)}, std::move(how));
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
  const Term points = c.Scalar(static_cast<double>(n), DType::kFloat64);
  const Term span = c("multiply", {spacing[0], points});
  // Where the span overflows, the frequencies are taken for each sample first.
  const Term overflows = c("isinf", {span});
  const Term share =
      c.Peek(overflows).value_or(true)
          ? c("divide", {cycles, c("where", {overflows, points, c.Scalar(1, DType::kFloat64)})})
          : cycles;
  return {c.Convert(c("divide", {share, c("where", {overflows, spacing[0], span})}),
                    FloatFor(spacing[0].dtype()))};
}

double CostOfTransforming(OperandTypes /*operands*/) { return 5; }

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
                 Defaulted("scale", 1.0, "Multiplies the result."),
                 Defaulted("to_half", false,
                           "Of real x, give only the first half of the spectrum."),
                 Optional("from_half", AttributeType::kInt,
                          "Take x as such a half, and give so many real points.")}},
       .rule = DftRule,
       .run = RunDft,
       .cost_per_element = CostOfTransforming},
      {.info = {"fftn", "The Fourier transform.", {"x"}, over}, .compose = Fourier<false, kWhole>},
      {.info = {"ifftn", "The inverse of fftn.", {"x"}, over}, .compose = Fourier<true, kWhole>},
      {.info = {"rfftn", "fftn of real values, with half of the last axis.", {"x"}, over},
       .compose = Fourier<false, kToHalf>},
      {.info = {"irfftn", "The inverse of rfftn.", {"x"}, over},
       .compose = Fourier<true, kFromHalf>},
      {.info = {"hfftn",
                "The real fftn of a Hermitian signal, from half of its last axis.",
                {"x"},
                over},
       .compose = Fourier<false, kFromHalf>},
      {.info = {"ihfftn", "The inverse of hfftn.", {"x"}, over}, .compose = Fourier<true, kToHalf>},
      {.info = {"fftshift", "A spectrum with zero in the middle.", {"x"}, {AxesAttribute()}},
       .compose = ShiftSpectrum<false>},
      {.info = {"ifftshift", "The inverse of fftshift.", {"x"}, {AxesAttribute()}},
       .compose = ShiftSpectrum<true>},
      {.info =
           {"fftfreq", "The frequencies of fftn, for samples this far apart.", {"spacing"}, {n}},
       .compose = Frequencies<false>},
      {.info = {"rfftfreq", "The frequencies of rfftn.", {"spacing"}, {n}},
       .compose = Frequencies<true>},
  };
}

}  // namespace tensoryard
