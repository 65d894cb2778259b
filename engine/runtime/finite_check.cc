#include "engine/runtime/finite_check.h"

#include <algorithm>
#include <cmath>

#include "engine/core/status.h"

namespace tensoryard {
namespace {

// "NaN", "Inf", or nothing.
absl::StatusOr<std::string_view> NonFiniteIn(const Tensor& tensor, Streams& streams) {
  if (IsIntegerOrBool(tensor.dtype())) return "";
  TY_ASSIGN_OR_RETURN(const Executor executor, Executor::Create(streams, tensor.placement()));
  TY_ASSIGN_OR_RETURN(const Tensor dense,
                      executor.Dense(tensor, Promote(tensor.dtype(), DType::kFloat32)));
  TY_ASSIGN_OR_RETURN(const double largest, executor.MaxMagnitude(dense));
  if (std::isnan(largest)) return "NaN";
  return std::isinf(largest) ? "Inf" : "";
}

}  // namespace

absl::Status CheckFinite(const BoundOp& op, std::span<const Tensor> operands,
                         std::span<const Tensor> results, Streams& streams) {
  for (const Tensor& result : results) {
    if (std::ranges::find(operands, result.buffer(), &Tensor::buffer) != operands.end()) continue;
    TY_ASSIGN_OR_RETURN(const std::string_view found, NonFiniteIn(result, streams));
    if (found.empty()) continue;
    std::string source = "finite operands";
    for (std::size_t i = operands.size(); i-- > 0;) {
      TY_ASSIGN_OR_RETURN(const std::string_view given, NonFiniteIn(operands[i], streams));
      if (!given.empty())
        source = absl::StrFormat("operand %d, which already had %s", i + 1, given);
    }
    return WithKind(InvalidArgument("%s: produced %s in its %v result, from %s", op.name(), found,
                                    result.type(), source),
                    ErrorKind::kNotFinite);
  }
  return absl::OkStatus();
}

}  // namespace tensoryard
