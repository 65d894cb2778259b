#pragma once

#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "engine/memory/axis_order.h"
#include "engine/memory/executor.h"

namespace tensoryard {

// A tensor, or elementwise functions of tensors that are yet to be computed, in one pass. Each step
// rounds to its own dtype, so the values and their layout are those of running the steps one by
// one.
class Expression {
 public:
  explicit Expression(Tensor&& tensor);
  explicit Expression(const Tensor& tensor) : Expression(Tensor(tensor)) {}

  // These two give nothing if one pass cannot take so many tensors or steps, which never happens
  // when the operands are plain tensors. The operands' types must have passed the op's rule.
  static std::optional<Expression> Apply(ScalarFunction function,
                                         std::span<const Expression> operands);
  std::optional<Expression> Converted(DType dtype) const;

  // The same, after settling whatever cannot share the pass, or would be repeated in it.
  static absl::StatusOr<Expression> Join(Streams& streams, ScalarFunction function,
                                         std::span<Expression> operands);
  absl::StatusOr<Expression> JoinConversion(Streams& streams, DType dtype);

  // The values at index 0 of these axes, which are kept with length 1. They must not be empty.
  Expression FirstAlong(const Shape& axes) const;

  // The indices from `first` to before `end` of one axis.
  Expression Part(int axis, std::int64_t first, std::int64_t end) const;
  // With each tensor replaced by what `read` gives for it, which has the same values.
  absl::StatusOr<Expression> WithInputs(
      absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> read) const;
  bool is_paged() const { return std::ranges::any_of(inputs_, &Tensor::is_paged); }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  // Null while there is something to compute.
  const Tensor* tensor() const { return instructions_.empty() ? &inputs_[0] : nullptr; }
  std::span<const Tensor> inputs() const { return inputs_; }
  Placement placement() const { return PlacementFor(inputs_); }
  AxisOrder order() const { return order_ ? *order_ : RowMajorOrder(type_.shape); }

  // Whether a usual further step would still fit in the pass.
  bool has_room() const;
  // Whether computing it a second time costs less than storing it and reading it back.
  bool is_cheap() const;
  // Roughly, in nanoseconds.
  double cost() const;

  // `spent` are expressions that the caller is about to drop. With them, the result may take the
  // buffer of an input that nothing else holds.
  absl::StatusOr<Tensor> Evaluate(const Executor& executor,
                                  std::optional<std::span<const Expression>> spent = {}) const;
  // Replaces the expression with its result.
  absl::Status Settle(Streams& streams);
  // Fills `to`, a view of a tensor that the caller may change and that is no input. It has this
  // dtype, and a shape that this one broadcasts to.
  absl::Status EvaluateInto(const Executor& executor, const Tensor& to) const;

  // The arguments of a kernel that walks over these axes of `shape`, which is not empty. No input
  // may be paged.
  absl::Status Describe(const Executor& executor, const Shape& shape, const AxisOrder& axes,
                        ExpressionArgs& args) const;

 private:
  // An input's number, or kMaxInputs plus an instruction's.
  using Node = std::uint8_t;

  Expression() = default;

  // Whether the pass is better off without this operand's own steps.
  bool Excludes(const Expression& operand, const Streams& streams) const;

  DType DTypeOf(Node node) const;
  Node result() const;
  // Adds what another expression has and this one lacks, and gives the node of its result.
  std::optional<Node> Include(const Expression& other);
  Node Emit(const Instruction& instruction);
  Node EmitConversion(Node operand, DType dtype);
  Node EmitFunction(ScalarFunction function, std::span<const Node> operands);
  // Of a uint64 and a signed integer, whose common dtype would round them.
  Node EmitComparisonAcrossSigns(ScalarFunction function, Node a, Node b);
  absl::StatusOr<Tensor> Output(const Executor& executor,
                                std::optional<std::span<const Expression>> spent) const;

  TensorType type_;
  // Nothing if the expression is a broadcast tensor.
  std::optional<AxisOrder> order_;
  absl::InlinedVector<Tensor, 2> inputs_;
  absl::InlinedVector<Instruction, 4> instructions_;
};

using Expressions = absl::InlinedVector<Expression, 2>;

}  // namespace tensoryard
