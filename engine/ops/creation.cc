// Ops that make tensors from scalars, whose dtype and device the results take.

#include "engine/core/element_cast.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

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

absl::StatusOr<Tensors> RunArange(const OpCall& call) {
  const TensorType& type = call.result_type();
  const DType common = Promote(call.operands[0].dtype(), call.operands[1].dtype());
  const DType wide = IsIntegerOrBool(common) ? DType::kInt64
                     : IsComplex(common)     ? DType::kComplex128
                                             : DType::kFloat64;
  TY_ASSIGN_OR_RETURN(const Tensor values, call.executor.Allocate({wide, type.shape}));
  TY_RETURN_IF_ERROR(VisitAccumulator(wide, [&]<typename T>(T) {
    const auto start = LoadAs<T>(call.operands[0].dtype(), call.operands[0].host_data(), 0);
    const auto step = LoadAs<T>(call.operands[1].dtype(), call.operands[1].host_data(), 0);
    return ForEachItem(call.executor, type.shape[0], 1,
                       [&, to = ElementsOf<T>(values)](std::int64_t i) {
                         to[i] = i == 0 ? start : start + (Cast<T>(i) * step);
                       });
  }));
  return OneResult(call.executor.Dense(values, type.dtype));
}

Terms Linspace(Composer& c, const Terms& x, const Settings& settings) {
  const auto count = settings.Get<std::int64_t>("count");
  const bool ends = settings.Get<bool>("endpoint") && count > 1;
  const DType common = FloatFor(Promote(x[0].dtype(), x[1].dtype()));
  const DType wide = Promote(common, DType::kFloat64);
  const Term start = c.Convert(x[0], wide);
  const Term stop = c.Convert(x[1], wide);
  const Term steps = c.Scalar(static_cast<double>(count) - (ends ? 1 : 0), wide);
  const Term step = c("divide", {c("subtract", {stop, start}), steps});
  Term values = c("arange", {start, step}, {{"count", ends ? count - 1 : count}});
  if (ends) values = c.Concat({values, c.Flat(stop)}, 0);
  const absl::StatusOr<DType> dtype = settings.DTypeOr(common);
  return dtype.ok() ? Terms{c.Convert(values, *dtype)} : c.Fail(dtype.status());
}

// Compares each element's column, less k, with its row.
Term CompareWithDiagonal(Composer& c, std::string_view comparison, std::int64_t rows,
                         std::int64_t columns, std::int64_t k) {
  if (rows == 0 || columns == 0) return c.Full({rows, columns}, 0, DType::kBool);
  const Term shifted =
      c("arange", {c.Index(-std::clamp(k, -kMaxTensorBytes, kMaxTensorBytes)), c.Index(1)},
        {{"count", columns}});
  return c(comparison, {shifted, c.Expand(c.Range(rows), 1)});
}

Terms Eye(Composer& c, const Terms& x, const Settings& settings) {
  const auto rows = settings.Get<std::int64_t>("rows");
  const auto* columns = settings.Find<std::int64_t>("columns");
  c.RequireRank(x[0], 0, 0);
  const Term mask = CompareWithDiagonal(c, "equal", rows, columns == nullptr ? rows : *columns,
                                        settings.Get<std::int64_t>("k"));
  return {c("where", {mask, x[0], c.Scalar(0, x[0].dtype())})};
}

template <bool kUpper>
Terms Triangle(Composer& c, const Terms& x, const Settings& settings) {
  c.RequireRank(x[0], 2);
  const Term mask = CompareWithDiagonal(c, kUpper ? "greater_equal" : "less_equal", x[0].extent(-2),
                                        x[0].extent(-1), settings.Get<std::int64_t>("k"));
  return {c("where", {mask, x[0], c.Scalar(0, x[0].dtype())})};
}

}  // namespace

std::vector<Op> CreationOps() {
  const AttributeSpec count = Required("count", AttributeType::kInt, "The result's length.");
  const AttributeSpec k =
      Defaulted("k", std::int64_t{0}, "The diagonal, counted above the main one.");
  return {
      {.info = {"arange",
                "start, start + step, and so on.",
                {"start", "step"},
                {count, DTypeAttribute()}},
       .rule = ArangeRule,
       .run = RunArange,
       .runs_on_host = true},
      {.info = {"linspace",
                "Evenly spaced values.",
                {"start", "stop"},
                {count, Defaulted("endpoint", true, "End at stop."), DTypeAttribute()}},
       .compose = Linspace,
       .uses_host_ops = true},
      {.info = {"eye",
                "A matrix with the value on one diagonal, and zeros.",
                {"value"},
                {Required("rows", AttributeType::kInt, "How many."),
                 Optional("columns", AttributeType::kInt, "By default as many."), k}},
       .compose = Eye,
       .uses_host_ops = true},
      {.info = {"tril", "x, with zeros above a diagonal.", {"x"}, {k}},
       .compose = Triangle<false>,
       .uses_host_ops = true},
      {.info = {"triu", "x, with zeros below a diagonal.", {"x"}, {k}},
       .compose = Triangle<true>,
       .uses_host_ops = true},
  };
}

}  // namespace tensoryard
