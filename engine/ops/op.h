#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "engine/memory/expression.h"
#include "engine/ops/settings.h"

namespace tensoryard {

using Tensors = absl::InlinedVector<Tensor, 2>;
using OperandTypes = std::span<const TensorType>;
// The types of an op's results. A type is nullopt if it depends on the data.
using ResultTypes = absl::InlinedVector<std::optional<TensorType>, 1>;
using ResultNames = std::span<const std::string_view>;

// A call that has passed its op's rule.
struct OpCall {
  const Executor& executor;
  std::span<const Tensor> operands;
  const Settings& settings;
  const ResultTypes& result_types;
  // Whether the caller drops the operands after this call, so that the result may reuse one's
  // buffer.
  bool may_consume = false;
  // An op that fuses gets these in place of `operands`. It may call Settle on them.
  std::span<Expression> expressions = {};

  // Whether the operand is dense, and nothing else will read it. `holders` counts the operand and
  // the op's other views of its buffer.
  bool MayChange(const Tensor& operand, std::int64_t holders = 1) const {
    return may_consume && operand.is_dense() && executor.MayOverwrite(operand, holders);
  }
  // Returns a dense tensor with the operand's values, which the op may change. That is the operand
  // itself if possible, and otherwise a copy.
  absl::StatusOr<Tensor> Writable(const Tensor& operand) const {
    return MayChange(operand) ? operand : executor.Copy(operand, operand.dtype());
  }

  // The type of a result that the rule knew.
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  const TensorType& result_type(std::size_t index = 0) const { return *result_types[index]; }
};

class Composer;
struct Term;
using Terms = std::vector<Term>;

// Everything about one op. Errors need not name the op: the caller adds that.
struct Op {
  OpInfo info;

  // The op's *rule*, which checks the call and gives its results' types. It sees no data and no
  // device.
  absl::StatusOr<ResultTypes> (*rule)(OperandTypes operands, const Settings& settings) = nullptr;

  // Computes the results. It has no other effect, so it can be run again if memory was short.
  absl::StatusOr<Tensors> (*run)(const OpCall& call) = nullptr;

  // An op that is made of other ops sets this instead of `rule` and `run`. See composer.h.
  Terms (*compose)(Composer& c, const Terms& operands, const Settings& settings) = nullptr;

  std::vector<std::string_view> results = {"result"};
  // For an op whose settings leave some results out: gives those that remain.
  ResultNames (*chosen_results)(ResultNames all, const Settings& settings) = nullptr;

  // The estimated nanoseconds for each element of the operands and results. Null means 1. This
  // decides only whether the op queues with the small ops or the large.
  double (*cost_per_element)(OperandTypes operands) = nullptr;

  // Replaces `cost_per_element` for an op that may touch little of its first operand. It estimates
  // the total nanoseconds, without the copy of that operand that an assignment or a view sometimes
  // needs.
  double (*cost_of_part)(OperandTypes operands, const TensorType& result,
                         const Settings& settings) = nullptr;

  // Whether the op takes operands that are yet to be computed, and computes them as it reads them.
  bool fuses = false;
  // Set for an op that is one elementwise function or a conversion. Its result can be left as an
  // uncomputed expression.
  std::optional<ScalarFunction> function;
  // Whether the result is usually another view of the operand.
  bool is_view = false;
  // For a view op with a `cost_of_part`: whether it can view this non-dense operand without a copy.
  bool (*views_in_place)(const Tensor& operand, const Settings& settings) = nullptr;
  // Whether the op can reuse an operand's buffer if this is the operand's last use.
  bool consumes = false;
  // Whether `run` takes paged operands as they are, and so can read part of a name, or one that
  // does not fit. Views, compositions and ops that fuse always do. For other ops, paged operands
  // are first brought into memory.
  bool pages = false;
  // The rule by which clients work out the results' shapes, from those in docs/protocol.md. The
  // results' dtypes must then depend neither on shapes nor on the attributes that the rule reads.
  std::string_view family;
};

inline double CostsNothing(OperandTypes /*operands*/) { return 0; }

inline absl::StatusOr<Tensors> OneResult(absl::StatusOr<Tensor> result) {
  absl::StatusOr<Tensors> results(std::in_place);
  if (result.ok()) {
    results->push_back(*std::move(result));
  } else {
    results = std::move(result).status();
  }
  return results;
}

absl::StatusOr<ResultTypes> ElementwiseRule(ScalarFunction function, OperandTypes operands);
// Returns the result of an elementwise op as an uncomputed expression.
absl::StatusOr<Expression> ElementwiseExpression(ScalarFunction function, const OpCall& call);

// Each of these lists the ops of one source file.
std::vector<Op> ArrangementOps();
std::vector<Op> BinOps();
std::vector<Op> BlasOps();
std::vector<Op> CompressionOps();
std::vector<Op> CorrelationOps();
std::vector<Op> CreationOps();
std::vector<Op> DecompositionOps();
std::vector<Op> EigenvalueOps();
std::vector<Op> ElementwiseOps();
std::vector<Op> FactorizationOps();
std::vector<Op> FourierOps();
std::vector<Op> IndexingOps();
std::vector<Op> JoiningOps();
std::vector<Op> LinearAlgebraOps();
std::vector<Op> ManipulationOps();
std::vector<Op> MaskingOps();
std::vector<Op> NormOps();
std::vector<Op> ProductOps();
std::vector<Op> QuantizedOps();
std::vector<Op> RandomOps();
std::vector<Op> ReductionOps();
std::vector<Op> ReinterpretingOps();
std::vector<Op> RollingOps();
std::vector<Op> ScatteredTotalOps();
std::vector<Op> SearchingOps();
std::vector<Op> SegmentOps();
std::vector<Op> SetOps();
std::vector<Op> SlicingOps();
std::vector<Op> SoftmaxOps();
std::vector<Op> SortingOps();
std::vector<Op> SparseMatrixOps();
std::vector<Op> SparsePackingOps();
std::vector<Op> SparseSvdOps();
std::vector<Op> SparseVectorOps();
std::vector<Op> StatisticsOps();
std::vector<Op> StridedOps();
std::vector<Op> SystemOps();

}  // namespace tensoryard
