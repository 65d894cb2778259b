// Reductions and scans.

#include <numeric>

#include "engine/backend/scalar_functions.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

constexpr bool Accumulates(ScalarFunction function) {
  return function <= ScalarFunction::kMultiply;
}

absl::StatusOr<DType> TotalDType(DType input, const Settings& settings) {
  const DType widened = !IsIntegerOrBool(input)    ? input
                        : IsUnsignedInteger(input) ? DType::kUint64
                                                   : DType::kInt64;
  TY_ASSIGN_OR_RETURN(const DType dtype, settings.DTypeOr(widened));
  TY_RETURN_IF_ERROR(CheckConvertible(input, dtype));
  if (dtype == DType::kBool) return TypeError("cannot total in bool");
  return dtype;
}

template <ScalarFunction kFunction>
absl::StatusOr<ResultTypes> ReduceRule(OperandTypes operands, const Settings& settings) {
  const TensorType& x = operands[0];
  Composer checker;
  const Shape axes = checker.Axes(settings.Find<IntList>("axes"), x.rank());
  TY_RETURN_IF_ERROR(checker.status());
  TensorType result = {.dtype = x.dtype};
  if (Accumulates(kFunction)) {
    TY_ASSIGN_OR_RETURN(result.dtype, TotalDType(x.dtype, settings));
  }
  TY_RETURN_IF_ERROR(TypesFor(kFunction, std::array{x.dtype}).status());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool reduces = std::ranges::count(axes, axis) > 0;
    if (reduces && x.shape[axis] == 0 && !Accumulates(kFunction))
      return InvalidArgument("axis %d of %v is empty", axis, x);
    if (!reduces || settings.Get<bool>("keepdims"))
      result.shape.push_back(reduces ? 1 : x.shape[axis]);
  }
  return ResultTypes{std::move(result)};
}

// A view in which the reduced axes are neighbours, and the others keep their order. It is dense if
// any such view is. Sets the extents in `args`.
Tensor Grouped(const Tensor& x, Shape axes, ReduceArgs& args) {
  std::ranges::sort(axes, std::greater(), [&](std::int64_t axis) { return x.strides()[axis]; });
  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(axis);
  }
  for (std::size_t before = 0;; ++before) {
    Shape order = kept;
    order.insert(order.begin() + before, axes.begin(), axes.end());
    Shape shape;
    Strides strides;
    for (const std::int64_t axis : order) {
      shape.push_back(x.shape()[axis]);
      strides.push_back(x.strides()[axis]);
    }
    Tensor view = x.View(shape, strides);
    if (!view.is_dense() && before < kept.size()) continue;
    args.outer = ElementCount(std::span(shape).first(before));
    args.length = ElementCount(std::span(shape).subspan(before, axes.size()));
    args.inner = ElementCount(std::span(shape).subspan(before + axes.size()));
    return view;
  }
}

template <ScalarFunction kFunction>
absl::StatusOr<Tensors> RunReduce(const OpCall& call) {
  const Executor& executor = call.executor;
  const Tensor& x = call.operands[0];
  const TensorType& type = call.result_type();
  if (x.element_count() == 0) {
    TY_ASSIGN_OR_RETURN(const Tensor identity, executor.OnHost().Allocate({.dtype = type.dtype}));
    StoreAs(type.dtype, identity.host_data(), 0, kFunction == ScalarFunction::kAdd ? 0 : 1);
    return OneResult(executor.Copy(identity.BroadcastTo(type.shape), type.dtype));
  }
  ReduceArgs args = {
      .function = kFunction, .dtype = ComputeType(type.dtype), .input_dtype = x.dtype()};
  const Tensor grouped =
      Grouped(x, Composer().Axes(call.settings.Find<IntList>("axes"), x.rank()), args);
  TY_ASSIGN_OR_RETURN(const Tensor dense, executor.Dense(grouped, x.dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor totals, executor.Allocate({args.dtype, type.shape}));
  TY_ASSIGN_OR_RETURN(args.input, executor.Data(dense));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(totals));
  TY_RETURN_IF_ERROR(executor.stream().Reduce(args));
  return OneResult(executor.Dense(totals, type.dtype));
}

absl::StatusOr<ResultTypes> ScanRule(OperandTypes operands, const Settings& settings) {
  TensorType type = operands[0];
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(settings, type.rank()));
  TY_ASSIGN_OR_RETURN(type.dtype, TotalDType(type.dtype, settings));
  type.shape[axis] += settings.Get<bool>("include_initial") ? 1 : 0;
  return ResultTypes{std::move(type)};
}

// Floats run in double, so that a long sum keeps accumulating.
template <typename F, typename T>
void Scan(const T* from, T* to, std::int64_t length, bool include_initial) {
  using Wide = std::conditional_t<kIsComplex<T>, Complex<double>,
                                  std::conditional_t<std::is_integral_v<T>, T, double>>;
  Wide total = Cast<Wide>(std::is_same_v<F, scalar::Add> ? 0 : 1);
  if (include_initial) *to++ = Cast<T>(total);
  for (std::int64_t i = 0; i < length; ++i) {
    total = i == 0 ? Cast<Wide>(from[0]) : F::Apply(total, Cast<Wide>(from[i]), total);
    to[i] = Cast<T>(total);
  }
}

template <typename F>
absl::StatusOr<Tensors> RunScan(const OpCall& call) {
  const TensorType& type = call.result_type();
  const DType dtype = IsIntegerOrBool(type.dtype) ? DType::kInt64 : ComputeType(type.dtype);
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(call.settings, type.rank()));
  TY_ASSIGN_OR_RETURN(const Tensor x, call.executor.Dense(call.operands[0], type.dtype));
  TY_ASSIGN_OR_RETURN(const Lines in, Lines::Of(call.executor, x, axis, dtype));
  TY_ASSIGN_OR_RETURN(const Lines out, in.Like(call.executor, dtype, type.shape[axis]));
  const std::int64_t count = out.length == 0 ? 0 : type.element_count() / out.length;
  TY_RETURN_IF_ERROR(VisitAccumulator(dtype, [&]<typename T>(T) {
    return ForEachItem(call.executor, count, out.length, [&](std::int64_t i) {
      Scan<F>(in.line<T>(i), out.line<T>(i), in.length, out.length > in.length);
    });
  }));
  return OneResult(dtype == type.dtype ? out.Restored()
                                       : call.executor.Copy(out.Restored(), type.dtype));
}

template <ScalarFunction kFunction>
Op Reduction(const char* name, const char* summary) {
  Op op = {.info = {name, summary, {"x"}, {AxesAttribute(), KeepdimsAttribute()}},
           .rule = ReduceRule<kFunction>,
           .run = RunReduce<kFunction>};
  if (Accumulates(kFunction)) op.info.attributes.push_back(DTypeAttribute());
  return op;
}

template <typename F>
Op ScanOp(const char* name, const char* summary) {
  return {.info = {name,
                   summary,
                   {"x"},
                   {AxisAttribute(-1), DTypeAttribute(),
                    Defaulted("include_initial", false, "Start with the total of nothing.")}},
          .rule = ScanRule,
          .run = RunScan<F>,
          .runs_on_host = true};
}

}  // namespace

std::vector<Op> ReductionOps() {
  return {
      Reduction<ScalarFunction::kAdd>("sum", "The sum, taken pairwise. Integers widen to 64 bits."),
      Reduction<ScalarFunction::kMultiply>("prod", "The product. Integers widen to 64 bits."),
      Reduction<ScalarFunction::kMaximum>("max", "The largest value, or NaN."),
      Reduction<ScalarFunction::kMinimum>("min", "The smallest value, or NaN."),
      ScanOp<scalar::Add>("cumulative_sum", "The running sums along an axis."),
      ScanOp<scalar::Multiply>("cumulative_prod", "The running products along an axis.")};
}

}  // namespace tensoryard
