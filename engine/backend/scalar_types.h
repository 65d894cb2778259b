#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "engine/backend/scalar_rules.h"

namespace tensoryard {

// The dtype to which an elementwise function's operands are promoted, and the dtype of its result.
struct ScalarTypes {
  DType promoted;
  DType result;
};
// Fails if the function does not take such operands.
absl::StatusOr<ScalarTypes> TypesFor(ScalarFunction function, std::span<const DType> operands);

}  // namespace tensoryard
