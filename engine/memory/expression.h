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

  // These two return nullopt if the result would have more inputs or steps than one pass can take,
  // which never happens when the operands are plain tensors. The operands' types must have passed
  // the op's rule.
  static std::optional<Expression> Apply(ScalarFunction function,
                                         std::span<const Expression> operands);
  std::optional<Expression> Converted(DType dtype) const;

  // Like Apply and Converted, but these first compute (Settle) any operand that does not fit in the
  // pass, or that the pass would compute repeatedly.
  static absl::StatusOr<Expression> Join(Streams& streams, ScalarFunction function,
                                         std::span<Expression> operands);
  absl::StatusOr<Expression> JoinConversion(Streams& streams, DType dtype);

  // Returns the values at index 0 of these axes, which are kept with length 1. The axes must not
  // have length 0.
  Expression FirstAlong(const Shape& axes) const;

  // Returns the slice [first, end) of one axis.
  Expression Part(int axis, std::int64_t first, std::int64_t end) const;
  // Returns a copy in which each input is replaced by `read(input)`, which must have the same
  // values.
  absl::StatusOr<Expression> WithInputs(
      absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> read) const;
  bool is_paged() const { return std::ranges::any_of(inputs_, &Tensor::is_paged); }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  // Returns the tensor if the expression is just a tensor, and null if there is something to
  // compute.
  const Tensor* tensor() const { return instructions_.empty() ? &inputs_[0] : nullptr; }
  std::span<const Tensor> inputs() const { return inputs_; }
  Placement placement() const { return PlacementFor(inputs_); }
  AxisOrder order() const { return order_ ? *order_ : RowMajorOrder(type_.shape); }

  // Whether a typical further step would still fit in the pass.
  bool has_room() const;
  // Whether computing the expression a second time costs less than storing it and reading it back.
  bool is_cheap() const;
  // The estimated time to compute the expression, in nanoseconds.
  double cost() const;

  // Computes the result. If `spent` is given, the caller is about to drop this expression and those
  // in `spent`, so the result may reuse the buffer of an input that only they hold.
  absl::StatusOr<Tensor> Evaluate(const Executor& executor,
                                  std::optional<std::span<const Expression>> spent = {}) const;
  // Computes the result, and replaces the expression with that tensor.
  absl::Status Settle(Streams& streams);
  // Fills `to`, a view that the caller may change. An input that overlaps `to` must be that same
  // view. `to` has this expression's dtype, and a shape that the expression broadcasts to.
  absl::Status EvaluateInto(const Executor& executor, const Tensor& to) const;

  // Fills in `args` for a kernel that walks over these axes of `shape`. The shape must have
  // elements, and no input may be paged.
  absl::Status Describe(const Executor& executor, const Shape& shape, const AxisOrder& axes,
                        ExpressionArgs& args) const;

 private:
  // An input's number, or kMaxInputs plus an instruction's.
  using Node = std::uint8_t;

  Expression() = default;

  // Whether `operand` should be computed by itself, rather than as part of this expression's pass.
  bool Excludes(const Expression& operand, const Streams& streams) const;

  DType DTypeOf(Node node) const;
  Node result() const;
  // Adds the inputs and steps of `other` that this expression lacks, and returns the node of its
  // result. Returns nullopt if there would be too many inputs.
  std::optional<Node> Include(const Expression& other);
  Node Emit(const Instruction& instruction);
  Node EmitConversion(Node operand, DType dtype);
  Node EmitFunction(ScalarFunction function, std::span<const Node> operands);
  // Compares a uint64 with a signed integer exactly. Their common dtype would round them.
  Node EmitComparisonAcrossSigns(ScalarFunction function, Node a, Node b);
  absl::StatusOr<Tensor> Output(const Executor& executor,
                                std::optional<std::span<const Expression>> spent) const;

  TensorType type_;
  // The layout of the result, or nullopt if the expression is a broadcast tensor.
  std::optional<AxisOrder> order_;
  absl::InlinedVector<Tensor, 2> inputs_;
  absl::InlinedVector<Instruction, 4> instructions_;
};

using Expressions = absl::InlinedVector<Expression, 2>;

}  // namespace tensoryard
