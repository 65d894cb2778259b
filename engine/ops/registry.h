#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "engine/memory/expression.h"
#include "engine/ops/op.h"

namespace tensoryard {

inline constexpr std::size_t kMaxOperands = 16384;

// Returns every op, sorted by name.
std::span<const Op> AllOps();

// An op together with the attributes of one call. Its errors name the op.
class BoundOp {
 public:
  static absl::StatusOr<BoundOp> Create(std::string_view name, Attributes attributes,
                                        std::size_t operand_count);

  const OpInfo& info() const { return op_->info; }
  const std::string& name() const { return op_->info.name; }
  // Whether the host does much of the op's work, wherever its operands are placed.
  bool uses_host() const { return !op_->info.host_note.empty(); }
  std::size_t index() const { return op_ - AllOps().data(); }
  std::int64_t attribute_bytes() const { return settings_.given_bytes(); }
  ResultNames result_names() const;
  absl::Status ExpectResults(std::size_t count) const;

  absl::StatusOr<ResultTypes> Rule(OperandTypes operands) const;

  // The estimated nanoseconds, or infinity if a result's size depends on the data.
  double Cost(OperandTypes operands, const ResultTypes& results) const;
  // Whether the op may have to copy its first operand: if that is not dense, or if the op would
  // overwrite it and it is shared. Cost leaves that copy out.
  bool may_copy() const { return op_->cost_of_part != nullptr && (op_->consumes || op_->is_view); }
  // Whether the op can view this non-dense operand without a copy.
  bool ViewsInPlace(const Tensor& operand) const {
    return op_->views_in_place != nullptr && op_->views_in_place(operand, settings_);
  }

  // `results` is what Rule gave for these operands.
  absl::StatusOr<Tensors> Run(Streams& streams, std::span<const Tensor> operands,
                              const ResultTypes& results, bool may_consume = false) const;

  // Whether the op takes operands that are yet to be computed.
  bool fuses() const { return op_->fuses; }
  // Like Run, for an op that fuses. A result may reuse a buffer that only the operands hold.
  absl::StatusOr<Tensors> RunFused(Streams& streams, std::span<Expression> operands,
                                   const ResultTypes& results) const;

  bool is_elementwise() const;
  // Returns the result of an elementwise op as an uncomputed expression.
  absl::StatusOr<Expression> Pending(Streams& streams, std::span<Expression> operands,
                                     const ResultTypes& results) const;
  // Like Pending, but returns nullopt if building the expression would compute or read anything.
  std::optional<Expression> PendingAtNoCost(std::span<const Expression> operands,
                                            const ResultTypes& results) const;

  bool is_view() const { return op_->is_view; }
  bool consumes() const { return op_->consumes; }
  // Whether a client should hold the op back, to send it together with the releases of its
  // operands. That lets the op fuse or reuse a buffer.
  bool is_deferrable() const { return op_->fuses || op_->consumes || op_->is_view; }

 private:
  BoundOp(const Op& op, Settings settings) : op_(&op), settings_(std::move(settings)) {}

  ScalarFunction function() const { return op_->function.value_or(ScalarFunction::kConvert); }
  // Runs the op, on the host if the accelerator lacks a kernel, and puts the op's name in its
  // errors.
  absl::StatusOr<Tensors> RunNamed(const OpCall& call) const;
  absl::StatusOr<Tensors> RunHere(const OpCall& call) const;
  absl::StatusOr<Tensors> RunOnHost(const OpCall& call) const;

  const Op* op_;
  Settings settings_;
};

}  // namespace tensoryard
