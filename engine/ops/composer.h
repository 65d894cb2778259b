#pragma once

// Compositions are ops that are made of other ops. One function serves as both the op's rule and
// its work: it is run on types alone to check a call, and then on tensors to compute it.

#include <limits>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"
#include "engine/memory/reduction.h"
#include "engine/ops/op.h"

namespace tensoryard {

class BoundOp;

// A value within a composition. An elementwise op's result stays an uncomputed expression until an
// op that does not fuse, or the end of the composition, needs it stored.
struct Term {
  Term() = default;
  explicit Term(TensorType own_type) : type(std::move(own_type)) {}
  explicit Term(Expression expression)
      : type(expression.type()), value(std::make_shared<Expression>(std::move(expression))) {}

  TensorType type;
  // Null in a run on types alone. Copies share it, so that it is stored at most once.
  std::shared_ptr<Expression> value;

  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
  int rank() const { return type.rank(); }
  // The length of an axis, where a negative axis counts from the end. A missing axis has length 1.
  std::int64_t extent(int axis) const {
    return axis >= -rank() && axis < rank() ? type.shape[axis < 0 ? axis + rank() : axis] : 1;
  }
};

// Calls ops on behalf of a composition: on types alone, or on tensors if it has an executor. After
// its first error it does nothing more, and every call returns scalars. So a composition needs to
// check ok() only before it indexes a shape.
class Composer {
 public:
  static constexpr std::int64_t kEnd = std::numeric_limits<std::int64_t>::max();

  Composer() = default;
  explicit Composer(const Executor& executor) : executor_(&executor) {}

  absl::StatusOr<ResultTypes> Types(const Op& op, OperandTypes operands, const Settings& settings,
                                    std::size_t count);
  absl::StatusOr<Tensors> Run(const Op& op, const OpCall& call);
  double cost() const { return cost_; }

  // Null in a run on types alone, and on the accelerator.
  const Executor* host_executor() const {
    return executor_ != nullptr && executor_->placement() == Placement::kHost ? executor_ : nullptr;
  }

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  Terms Fail(const absl::Status& error);

  // Runs the op and returns all its results. The list is padded with scalars to at least four, so
  // that callers can index it after a failure.
  Terms All(std::string_view op, const Terms& operands, Attributes attributes = {});
  Term operator()(std::string_view op, const Terms& operands, Attributes attributes = {}) {
    return std::move(All(op, operands, std::move(attributes))[0]);
  }

  // These check an argument, and fail the composition if it is wrong.
  int Axis(std::int64_t axis, int rank);
  // Returns the axes sorted and counted from 0. Null means all axes.
  Shape Axes(const IntList* axes, int rank);
  void RequireRank(const Term& x, int least, int most = kMaxRank);
  void RequireSquare(const Term& x);

  // These convert between tensors and terms, so that an op that is not a composition can use one
  // for part of its work. They need an executor. An error fails the composition.
  Term Given(absl::StatusOr<Tensor> tensor);
  absl::StatusOr<Tensor> Stored(const Term& x);
  // Computes x into `to`, as Expression::EvaluateInto does.
  void Fill(const Tensor& to, const Term& x) {
    if (ok()) Fail(x.value->EvaluateInto(*executor_, to));
  }
  // Returns the value of a scalar, or zero after a failure.
  template <typename T>
  T Read(const Term& x) {
    const absl::StatusOr<Tensor> tensor = Stored(x);
    const absl::StatusOr<T> value = tensor.ok() ? executor_->Read<T>(*tensor) : tensor.status();
    Fail(value.status());
    return value.value_or(T{});
  }

  // Returns whether any value of `flags` is true, where finding out is cheap. Returns nullopt in a
  // run on types alone, and on the accelerator, where the answer would need a wait.
  std::optional<bool> Peek(const Term& flags);

  // Computes x now, so that those who read it later do not each compute it again.
  void Settle(const Term& x) {
    if (executor_ != nullptr && ok()) Fail(x.value->Settle(executor_->streams()));
  }

  Term Scalar(Complex<double> value, DType dtype);
  Term Scalar(double value, DType dtype) { return Scalar({value, 0}, dtype); }
  Term Index(std::int64_t value);
  Term Range(std::int64_t count);
  Term Full(const Shape& shape, double value, DType dtype) {
    return Broadcast(Scalar(value, dtype), shape);
  }

  Term Convert(const Term& x, DType dtype);
  Term Reshape(const Term& x, const Shape& shape);
  Term Flat(const Term& x) { return Reshape(x, {x.type.element_count()}); }
  Term Broadcast(const Term& x, const Shape& shape);
  // Inserts an axis of length 1, which becomes axis number `axis` of the result.
  Term Expand(const Term& x, int axis);
  Term Slice(const Term& x, int axis, std::int64_t start, std::int64_t stop = kEnd,
             std::int64_t step = 1);
  Term At(const Term& x, int axis, std::int64_t index) { return Slice(x, axis, index, 0, 0); }
  Term MoveAxis(const Term& x, int from, int to);
  Term Transposed(const Term& x) { return MoveAxis(x, -1, -2); }
  Term Adjoint(const Term& x) { return Conjugated(Transposed(x)); }
  Term Conjugated(const Term& x) { return IsComplex(x.dtype()) ? (*this)("conj", {x}) : x; }
  Term Concat(const Terms& parts, int axis) {
    return (*this)("concat", parts, {{"axis", std::int64_t{axis}}});
  }
  Term Reduce(std::string_view op, const Term& x, const Shape& axes, bool keepdims = false);
  // Like Reduce, for an op that refuses to reduce no elements. Such a total is `empty` instead.
  Term ReduceOr(double empty, std::string_view op, const Term& x, const Shape& axes,
                bool keepdims = false);

  // Runs a reduction's kernel. `axes` must come from Axes. With no terms, every total is `empty`.
  Term Total(const Term& x, const Shape& axes, bool keepdims, const Totalling& totalling,
             double empty);
  // The running totals along an axis.
  Term RunningTotals(const Term& x, int axis, const Totalling& totalling);
  // Returns the values at index 0 of these axes, which are kept with length 1. The axes must not
  // have length 0.
  Term First(const Term& x, const Shape& axes);

 private:
  absl::StatusOr<Terms> Execute(const BoundOp& op, const Terms& operands, const ResultTypes& types);
  absl::StatusOr<Terms> Call(std::string_view op, const Terms& operands, Attributes attributes);
  template <typename T>
  Term Constant(T value, DType dtype);

  const Executor* executor_ = nullptr;
  absl::Status status_;
  // Set when a type depends on the data, which ends a run on types alone.
  bool undetermined_ = false;
  double cost_ = 0;
};

inline IntList AsList(const Shape& shape) { return {shape.begin(), shape.end()}; }
inline Shape AsShape(const IntList& list) { return {list.begin(), list.end()}; }

// WorkingFloat is the float dtype in which values of `dtype` are summed, and FloatFor is the one in
// which the results are returned.
constexpr DType WorkingFloat(DType dtype) {
  return IsIntegerOrBool(dtype) ? DType::kFloat64 : ComputeType(dtype);
}
constexpr DType FloatFor(DType dtype) { return IsIntegerOrBool(dtype) ? DType::kFloat64 : dtype; }
// The dtype of a sum or a product of values of `dtype`.
constexpr DType WidenedForTotals(DType dtype) {
  if (!IsIntegerOrBool(dtype)) return dtype;
  return IsUnsignedInteger(dtype) ? DType::kUint64 : DType::kInt64;
}

inline AttributeSpec AxesAttribute() {
  return Optional("axes", AttributeType::kIntList, "By default all.");
}
inline AttributeSpec AxisAttribute(std::int64_t axis) {
  return Defaulted("axis", axis, "Negative counts from the end.");
}
inline AttributeSpec KeepdimsAttribute() {
  return Defaulted("keepdims", false, "Keep the reduced axes, with length 1.");
}
inline AttributeSpec DTypeAttribute() {
  return Optional("dtype", AttributeType::kString, "The result's dtype.");
}

}  // namespace tensoryard
