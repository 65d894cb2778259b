#pragma once

#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "engine/memory/executor.h"

namespace tensoryard {

// Elementwise functions of tensors, and of each other's results, that run as one pass. Each result
// is rounded to its own dtype, so the bits are those of running them one at a time.
class Expression {
 public:
  // An input or a result.
  using Node = std::uint8_t;
  using Spent = std::optional<std::span<const Tensor>>;

  // Whether any one function, of this many new tensors, can still be added.
  bool HasRoomFor(int new_inputs) const;

  Node Input(const Tensor& tensor);
  Node Convert(Node operand, DType dtype);
  // The dtypes must have passed TypesFor.
  Node Apply(ScalarFunction function, std::span<const Node> operands);

  // Of the inputs' whole buffers.
  std::int64_t input_bytes() const;

  // Whether the GPU has no arithmetic for some part of it.
  bool needs_host() const { return needs_host_; }

  // All inputs broadcast to `shape`. With `spent`, which are tensors that the caller is about to
  // drop, the result may take the buffer of an input that nothing else holds.
  absl::StatusOr<Tensor> Evaluate(const Executor& executor, Node result, const Shape& shape,
                                  Spent spent) const;

 private:
  DType DTypeOf(Node node) const;
  Node Emit(const Instruction& instruction);
  // Of a uint64 and a signed integer, whose common dtype would round them.
  Node CompareAcrossSigns(ScalarFunction function, Node a, Node b);
  absl::StatusOr<Tensor> Output(const Executor& executor, const TensorType& type,
                                Spent spent) const;

  absl::InlinedVector<Tensor, 2> inputs_;
  absl::InlinedVector<Instruction, 8> instructions_;
  bool needs_host_ = false;
};

}  // namespace tensoryard
