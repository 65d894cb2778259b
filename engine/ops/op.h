#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "engine/memory/executor.h"
#include "engine/ops/settings.h"

namespace tensoryard {

using Tensors = absl::InlinedVector<Tensor, 2>;
using OperandTypes = std::span<const TensorType>;
// A missing type depends on the data.
using ResultTypes = absl::InlinedVector<std::optional<TensorType>, 1>;
using ResultNames = std::span<const std::string_view>;

// A call that has passed its op's rule.
struct OpCall {
  const Executor& executor;
  std::span<const Tensor> operands;
  const Settings& settings;
  const ResultTypes& result_types;

  // The type of a result that the rule knew.
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  const TensorType& result_type(std::size_t index = 0) const { return *result_types[index]; }
};

// Everything about one op. Errors need not name the op: the caller adds that.
struct Op {
  OpInfo info;

  // Checks the call and gives its results' types. Pure: it sees no data and no device.
  absl::StatusOr<ResultTypes> (*rule)(OperandTypes operands, const Settings& settings);

  // Has no effect but its results, so it can be run again if memory was short.
  absl::StatusOr<Tensors> (*run)(const OpCall& call);

  // Null for an op with one result, named "result".
  ResultNames (*result_names)(const Settings& settings) = nullptr;

  // Roughly the nanoseconds that it takes for each element of its operands and results. Null for
  // one. This decides only whether it queues with the small ops or the large.
  double (*cost_per_element)(OperandTypes operands) = nullptr;
};

inline absl::StatusOr<Tensors> OneResult(absl::StatusOr<Tensor> result) {
  if (!result.ok()) return std::move(result).status();
  Tensors results;
  results.push_back(*std::move(result));
  return results;
}

// Each family of ops is a file.
std::vector<Op> CompressionOps();
std::vector<Op> ElementwiseOps();
std::vector<Op> FactorizationOps();
std::vector<Op> ManipulationOps();
std::vector<Op> ProductOps();

}  // namespace tensoryard
