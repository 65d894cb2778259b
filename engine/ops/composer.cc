#include "engine/ops/composer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/backend/reducers.h"
#include "engine/memory/paging.h"
#include "engine/ops/registry.h"

namespace tensoryard {

absl::StatusOr<ResultTypes> Composer::Types(const Op& op, OperandTypes operands,
                                            const Settings& settings, std::size_t count) {
  Terms terms;
  for (const TensorType& type : operands) terms.emplace_back(type);
  const Terms results = op.compose(*this, terms, settings);
  if (undetermined_) return ResultTypes(count);
  TY_RETURN_IF_ERROR(status_);
  ResultTypes types;
  for (const Term& result : results) types.emplace_back(result.type);
  return types;
}

absl::StatusOr<Tensors> Composer::Run(const Op& op, const OpCall& call) {
  Terms terms(call.expressions.begin(), call.expressions.end());
  for (const Tensor& tensor : call.operands) terms.emplace_back(Expression(tensor));
  const Terms results = op.compose(*this, terms, call.settings);
  TY_RETURN_IF_ERROR(status_);
  Tensors tensors;
  for (const Term& result : results) {
    TY_RETURN_IF_ERROR(result.value->Settle(executor_->streams()));
    // A view of an operand on the host is placed with the rest.
    tensors.push_back(result.value->tensor()->PlacedOn(executor_->placement()));
  }
  return tensors;
}

Terms Composer::Fail(const absl::Status& error) {
  status_.Update(error);
  return {};
}

absl::StatusOr<Terms> Composer::Call(std::string_view op, const Terms& operands,
                                     Attributes attributes) {
  TY_RETURN_IF_ERROR(status_);
  TY_ASSIGN_OR_RETURN(const BoundOp bound,
                      BoundOp::Create(op, std::move(attributes), operands.size()));
  absl::InlinedVector<TensorType, 3> types;
  for (const Term& operand : operands) types.push_back(operand.type);
  TY_ASSIGN_OR_RETURN(const ResultTypes result_types, bound.Rule(types));
  if (executor_ != nullptr) return Execute(bound, operands, result_types);
  cost_ += 500 + bound.Cost(types, result_types);
  if (bound.may_copy()) cost_ += 2 * static_cast<double>(types[0].element_count());
  undetermined_ =
      !std::ranges::all_of(result_types, [](const auto& type) { return type.has_value(); });
  if (undetermined_) return absl::UnknownError("depends on the data");
  Terms results;
  for (const auto& type : result_types) results.emplace_back(type.value_or(TensorType()));
  return results;
}

absl::StatusOr<Terms> Composer::Execute(const BoundOp& op, const Terms& operands,
                                        const ResultTypes& types) {
  Streams& streams = executor_->streams();
  TY_RETURN_IF_ERROR(streams.host().CancellationStatus());
  Tensors tensors;
  Expressions expressions;
  for (const Term& operand : operands) {
    if (op.fuses()) {
      expressions.push_back(*operand.value);
    } else {
      TY_RETURN_IF_ERROR(operand.value->Settle(streams));
      tensors.push_back(*operand.value->tensor());
    }
  }
  Terms results;
  if (op.is_elementwise()) {
    TY_ASSIGN_OR_RETURN(Expression pending, op.Pending(streams, expressions, types));
    results.emplace_back(std::move(pending));
  } else {
    TY_ASSIGN_OR_RETURN(const Tensors made, op.fuses() ? op.RunFused(streams, expressions, types)
                                                       : op.Run(streams, tensors, types));
    for (const Tensor& tensor : made) results.emplace_back(Expression(tensor));
  }
  // The op may have settled some of them.
  for (std::size_t i = 0; i < expressions.size(); ++i)
    *operands[i].value = std::move(expressions[i]);
  return results;
}

absl::StatusOr<Tensor> Composer::Stored(const Term& x) {
  TY_RETURN_IF_ERROR(status_);
  TY_RETURN_IF_ERROR(x.value->Settle(executor_->streams()));
  return Resident(*executor_, *x.value->tensor());
}

std::optional<bool> Composer::Peek(const Term& flags) {
  if (host_executor() == nullptr) return std::nullopt;
  return Read<int>((*this)("any", {flags})) != 0;
}

Term Composer::Given(absl::StatusOr<Tensor> tensor) {
  Fail(tensor.status());
  return tensor.ok() ? Term(Expression(*std::move(tensor))) : Term();
}

Terms Composer::All(std::string_view op, const Terms& operands, Attributes attributes) {
  absl::StatusOr<Terms> called = Call(op, operands, std::move(attributes));
  Terms results = called.ok() ? *std::move(called) : Fail(called.status());
  results.resize(4);
  return results;
}

int Composer::Axis(std::int64_t axis, int rank) {
  const absl::StatusOr<int> normal = NormalizeAxis(axis, rank);
  Fail(normal.status());
  return normal.value_or(0);
}

Shape Composer::Axes(const IntList* axes, int rank) {
  Shape all(rank);
  std::iota(all.begin(), all.end(), 0);
  if (axes == nullptr) return all;
  Shape normal;
  for (const std::int64_t axis : *axes) {
    const int own = Axis(axis, rank);
    if (std::ranges::count(normal, own) > 0)
      Fail(InvalidArgument("axes %s name an axis twice", FormatShape(*axes)));
    if (!ok()) return {};
    normal.push_back(own);
  }
  return normal;
}

void Composer::RequireRank(const Term& x, int least, int most) {
  if (x.rank() >= least && x.rank() <= most) return;
  Fail(InvalidArgument("needs rank %d%s, got %v", least,
                       most == least      ? ""
                       : most == kMaxRank ? " or more"
                                          : absl::StrFormat(" to %d", most),
                       x.type));
}

void Composer::RequireSquare(const Term& x) {
  if (x.rank() < 2 || x.extent(-1) != x.extent(-2))
    Fail(InvalidArgument("needs a square matrix or a stack of them, got %v", x.type));
}

template <typename T>
Term Composer::Constant(T value, DType dtype) {
  if (executor_ == nullptr || !ok()) return Term(TensorType{.dtype = dtype});
  return Given(executor_->Scalar(value, dtype));
}

Term Composer::Scalar(Complex<double> value, DType dtype) { return Constant(value, dtype); }
Term Composer::Index(std::int64_t value) { return Constant(value, DType::kInt64); }
Term Composer::Range(std::int64_t count) {
  return (*this)("arange", {Index(0), Index(1)}, {{"count", count}});
}

Term Composer::Convert(const Term& x, DType dtype) {
  return x.dtype() == dtype ? x : (*this)("convert", {x}, {{"dtype", std::string(Name(dtype))}});
}

Term Composer::Reshape(const Term& x, const Shape& shape) {
  return (*this)("reshape", {x}, {{"shape", AsList(shape)}});
}
Term Composer::Broadcast(const Term& x, const Shape& shape) {
  return (*this)("broadcast_to", {x}, {{"shape", AsList(shape)}});
}

Term Composer::Expand(const Term& x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + Axis(axis, x.rank() + 1), 1);
  return Reshape(x, shape);
}

Term Composer::Slice(const Term& x, int axis, std::int64_t start, std::int64_t stop,
                     std::int64_t step) {
  const auto ending = [count = Axis(axis, x.rank())](std::int64_t others, std::int64_t last) {
    IntList list(count, others);
    list.push_back(last);
    return list;
  };
  return (*this)(
      "slice", {x},
      {{"starts", ending(0, start)}, {"stops", ending(kEnd, stop)}, {"steps", ending(1, step)}});
}

Term Composer::MoveAxis(const Term& x, int from, int to) {
  from = Axis(from, x.rank());
  to = Axis(to, x.rank());
  if (!ok() || from == to) return x;
  IntList order = AsList(Axes(nullptr, x.rank()));
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return (*this)("permute_dims", {x}, {{"axes", order}});
}

Term Composer::Reduce(std::string_view op, const Term& x, const Shape& axes, bool keepdims) {
  return (*this)(op, {x}, {{"axes", AsList(axes)}, {"keepdims", keepdims}});
}

Term Composer::ReduceOr(double empty, std::string_view op, const Term& x, const Shape& axes,
                        bool keepdims) {
  if (x.type.element_count() > 0) return Reduce(op, x, axes, keepdims);
  return Full(Reduce("sum", x, axes, keepdims).shape(), empty, x.dtype());
}

Term Composer::Total(const Term& x, const Shape& axes, bool keepdims, const Totalling& totalling,
                     double empty) {
  TensorType type = {.dtype = totalling.dtype};
  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (is_reduced && !keepdims) continue;
    type.shape.push_back(is_reduced ? 1 : x.extent(axis));
    kept.push_back(axis);
  }
  if (x.type.element_count() == 0) {
    const Term value = Scalar({empty, std::isnan(empty) ? empty : 0}, type.dtype);
    return Broadcast(value, type.shape);
  }
  const Term terms = Convert(x, TermDType(totalling.reduction, x.dtype()));
  cost_ += 500 + static_cast<double>(x.type.element_count());
  if (executor_ == nullptr || !ok()) return Term(type);
  const absl::StatusOr<Tensor> totals =
      tensoryard::Reduce(*executor_, *terms.value, axes, totalling);
  if (!totals.ok()) return Given(totals);
  for (std::int64_t& axis : kept) axis = totals->strides()[axis];
  return Given(totals->View(std::move(type.shape), std::move(kept)));
}

Term Composer::RunningTotals(const Term& x, int axis, const Totalling& totalling) {
  if (x.type.element_count() == 0) return Full(x.shape(), 0, totalling.dtype);
  cost_ += 500 + (2 * static_cast<double>(x.type.element_count()));
  const Term terms = Convert(x, TermDType(totalling.reduction, x.dtype()));
  if (executor_ == nullptr || !ok()) return Term(TensorType{totalling.dtype, x.shape()});
  return Given(Scan(*executor_, *terms.value, axis, totalling));
}

Term Composer::First(const Term& x, const Shape& axes) {
  if (executor_ != nullptr && ok()) return Term(x.value->FirstAlong(axes));
  TensorType type = x.type;
  for (const std::int64_t axis : axes) type.shape[axis] = 1;
  return Term(type);
}

}  // namespace tensoryard
