// Ops that make tensors from scalars, whose dtype and device the results take.

#include <cmath>

#include "absl/numeric/int128.h"
#include "engine/ops/composer.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> ArangeRule(OperandTypes operands, const Settings& settings) {
  if (operands[0].rank() + operands[1].rank() > 0)
    return InvalidArgument("needs two scalars, got %v and %v", operands[0], operands[1]);
  const DType common = Promote(operands[0].dtype, operands[1].dtype);
  TY_ASSIGN_OR_RETURN(const DType dtype, settings.DTypeOr(common));
  TY_RETURN_IF_ERROR(CheckConvertible(common, dtype));
  return ResultTypes{TensorType{dtype, {settings.Get<std::int64_t>("count")}}};
}

template <typename T>
absl::StatusOr<Tensors> MakeRange(const OpCall& call, DType wide, T start, T step) {
  TY_ASSIGN_OR_RETURN(const Tensor values, call.executor.Allocate(call.result_type()));
  if (values.element_count() == 0) return Tensors{values};
  TY_ASSIGN_OR_RETURN(std::byte * out, call.executor.Data(values));
  TY_RETURN_IF_ERROR(call.executor.stream().Range(
      {wide, &start, &step, values.element_count(), values.dtype(), out}));
  return Tensors{values};
}

absl::StatusOr<Tensors> RunArange(const OpCall& call) {
  const Executor& executor = call.executor;
  const DType common = Promote(call.operands[0].dtype(), call.operands[1].dtype());
  if (!IsIntegerOrBool(common)) {
    TY_ASSIGN_OR_RETURN(const auto start, executor.Read<Complex<double>>(call.operands[0]));
    TY_ASSIGN_OR_RETURN(const auto step, executor.Read<Complex<double>>(call.operands[1]));
    return MakeRange(call, Promote(common, DType::kFloat64), start, step);
  }
  TY_ASSIGN_OR_RETURN(const auto start, executor.Read<std::uint64_t>(call.operands[0]));
  TY_ASSIGN_OR_RETURN(const auto step, executor.Read<std::uint64_t>(call.operands[1]));
  const bool is_unsigned = common == DType::kUint64;
  const auto exactly = [&](std::uint64_t bits) {
    return is_unsigned ? __int128_t{bits} : static_cast<std::int64_t>(bits);
  };
  const std::int64_t count = call.result_type().shape[0];
  const __int128_t last = exactly(start) + (std::max<std::int64_t>(count - 1, 0) * exactly(step));
  const bool fits = is_unsigned ? last == static_cast<std::uint64_t>(last)
                                : last == static_cast<std::int64_t>(last);
  // Clients spell a uint64 range, and a step that is too wide, as int64 that wrap on purpose.
  const bool may_wrap = call.settings.Find<std::string>("dtype") != nullptr &&
                        IsIntegerOrBool(call.result_type().dtype);
  const DType wide = is_unsigned ? DType::kUint64 : DType::kInt64;
  if (!fits && !may_wrap)
    return InvalidArgument("the last value, %d, does not fit in %v", absl::int128(last), wide);
  return MakeRange(call, wide, start, step);
}

absl::StatusOr<ResultTypes> LinspaceRule(OperandTypes operands, const Settings& settings) {
  const std::array ends = {
      TensorType{FloatFor(Promote(operands[0].dtype, operands[1].dtype)), operands[0].shape},
      TensorType{DType::kBool, operands[1].shape}};
  return ArangeRule(ends, settings);
}

absl::StatusOr<Tensors> RunLinspace(const OpCall& call) {
  const TensorType& type = call.result_type();
  const bool ends = call.settings.Get<bool>("endpoint") && type.shape[0] > 1;
  const auto steps = static_cast<double>(type.shape[0] - (ends ? 1 : 0));
  const auto step_between = [&](double first, double last) {
    return std::isfinite(last - first) ? (last - first) / steps : (last / steps) - (first / steps);
  };
  TY_ASSIGN_OR_RETURN(const auto start, call.executor.Read<Complex<double>>(call.operands[0]));
  TY_ASSIGN_OR_RETURN(const auto stop, call.executor.Read<Complex<double>>(call.operands[1]));
  const Complex<double> step = {step_between(start.real, stop.real),
                                step_between(start.imag, stop.imag)};
  const DType wide = IsComplex(type.dtype) ? DType::kComplex128 : DType::kFloat64;
  TY_ASSIGN_OR_RETURN(Tensors values, MakeRange(call, wide, start, step));
  if (!ends) return values;
  TY_ASSIGN_OR_RETURN(const Tensor last, call.executor.Scalar(stop, type.dtype));
  TY_RETURN_IF_ERROR(call.executor.Assign(values[0].View({}, {}, type.shape[0] - 1), last));
  return values;
}

absl::StatusOr<ResultTypes> EyeRule(OperandTypes operands, const Settings& settings) {
  if (operands[0].rank() != 0) return InvalidArgument("needs rank 0, got %v", operands[0]);
  const auto rows = settings.Get<std::int64_t>("rows");
  const auto* columns = settings.Find<std::int64_t>("columns");
  return ResultTypes{TensorType{operands[0].dtype, {rows, columns == nullptr ? rows : *columns}}};
}

absl::StatusOr<Tensors> RunEye(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Tensor matrix, call.executor.Zeros(call.result_type()));
  const std::int64_t rows = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  const std::int64_t k = std::clamp(call.settings.Get<std::int64_t>("k"), -rows, columns);
  const Shape length = {k < 0 ? std::min(rows + k, columns) : std::min(rows, columns - k)};
  if (length[0] == 0) return Tensors{matrix};
  TY_RETURN_IF_ERROR(
      call.executor.Assign(matrix.View(length, {columns + 1}, k < 0 ? -k * columns : k),
                           call.operands[0].BroadcastTo(length)));
  return Tensors{matrix};
}

absl::StatusOr<ResultTypes> TriangleRule(OperandTypes operands, const Settings& /*settings*/) {
  if (operands[0].rank() < 2) return InvalidArgument("needs rank 2 or more, got %v", operands[0]);
  return ResultTypes{operands[0]};
}

// The mask is one vector with a flag for each diagonal, which every row views one place further
// back.
template <bool kUpper>
absl::StatusOr<Tensors> RunTriangle(const OpCall& call) {
  const Tensor& x = call.operands[0];
  if (x.element_count() == 0) return Tensors{x};
  const std::int64_t rows = x.shape()[x.rank() - 2];
  const std::int64_t columns = x.shape().back();
  const std::int64_t k = std::clamp(call.settings.Get<std::int64_t>("k"), -rows - 1, columns);
  const std::int64_t before = std::max<std::int64_t>(rows + k - (kUpper ? 1 : 0), 0);
  Composer c(call.executor);
  TY_ASSIGN_OR_RETURN(
      const Tensor flags,
      c.Stored(c.Concat({c.Full({before}, kUpper ? 0 : 1, DType::kBool),
                         c.Full({rows + columns - before}, kUpper ? 1 : 0, DType::kBool)},
                        0)));
  const Term mask = c.Given(flags.View({rows, columns}, {-1, 1}, rows - 1));
  return OneResult(c.Stored(c("where", {mask, c.Given(x), c.Scalar(0, x.dtype())})));
}

}  // namespace

std::vector<Op> CreationOps() {
  const AttributeSpec count = Required("count", AttributeType::kInt, "The result's length.");
  const AttributeSpec k =
      Neutral(Defaulted("k", std::int64_t{0}, "The diagonal, counted above the main one."));
  return {
      {.info = {"arange",
                "start, start + step, and so on.",
                {"start", "step"},
                {count, DTypeAttribute()}},
       .rule = ArangeRule,
       .run = RunArange,
       .family = "range"},
      {.info = {"linspace",
                "Evenly spaced values.",
                {"start", "stop"},
                {count, Defaulted("endpoint", true, "End at stop."), DTypeAttribute()}},
       .rule = LinspaceRule,
       .run = RunLinspace,
       .family = "range"},
      {.info = {"eye",
                "A matrix with the value on one diagonal, and zeros.",
                {"value"},
                {Required("rows", AttributeType::kInt, "How many."),
                 Optional("columns", AttributeType::kInt, "By default as many."), k}},
       .rule = EyeRule,
       .run = RunEye,
       .family = "eye"},
      {.info = {"tril", "x, with zeros above a diagonal.", {"x"}, {k}},
       .rule = TriangleRule,
       .run = RunTriangle<false>,
       .family = "triangle"},
      {.info = {"triu", "x, with zeros below a diagonal.", {"x"}, {k}},
       .rule = TriangleRule,
       .run = RunTriangle<true>,
       .family = "triangle"},
  };
}

}  // namespace tensoryard
