#include "engine/ops/matrices.h"

#include <cmath>
#include <limits>

#include "absl/strings/str_join.h"
#include "engine/core/status.h"
#include "engine/ops/composer.h"

namespace tensoryard {

absl::Status NotFactorable(const Shape& stack, std::int64_t number, std::string_view why) {
  Shape index(stack.begin(), stack.end() - 2);
  for (auto axis = std::ssize(index) - 1; axis >= 0; --axis) {
    index[axis] = number % stack[axis];
    number /= stack[axis];
  }
  const std::string place =
      index.empty() ? "" : absl::StrFormat(" at [%s]", absl::StrJoin(index, ", "));
  return WithKind(InvalidArgument("the matrix%s %s", place, why), ErrorKind::kLinearAlgebra);
}

absl::StatusOr<Tensor> Identities(const Executor& executor, const TensorType& type) {
  TY_ASSIGN_OR_RETURN(Tensor result, executor.Zeros(type));
  if (result.element_count() == 0) return result;
  TY_ASSIGN_OR_RETURN(const Tensor one, executor.Scalar(1, type.dtype));
  const std::int64_t side = type.shape.back();
  const Shape diagonals = {result.element_count() / (side * side), side};
  TY_RETURN_IF_ERROR(
      executor.Assign(result.View(diagonals, {side * side, side + 1}), one.BroadcastTo(diagonals)));
  return result;
}

absl::StatusOr<Tensor> ReadyToFactor(const Executor& executor, const Tensor& matrix) {
  const DType dtype = FactorDType(matrix.dtype());
  if (!matrix.Transposed().is_dense()) return executor.Dense(matrix, dtype);
  TY_ASSIGN_OR_RETURN(const Tensor transposed, executor.Dense(matrix.Transposed(), dtype));
  return transposed.Transposed();
}

absl::StatusOr<double> RequireFinite(const Executor& executor, const Tensor& matrix) {
  TY_ASSIGN_OR_RETURN(const double largest,
                      executor.MaxMagnitude(matrix.is_dense() ? matrix : matrix.Transposed()));
  if (std::isfinite(largest)) return largest;
  Composer c(executor);
  const Term given = c.Given(matrix);
  const Term flaws = c(std::isnan(largest) ? "isnan" : "isinf", {given});
  const auto number = c.Read<std::int64_t>(c("argmax", {c.Reduce("any", flaws, {-2, -1})}));
  TY_RETURN_IF_ERROR(c.status());
  return NotFactorable(matrix.shape(), number,
                       absl::StrFormat("contains %s; every value must be finite",
                                       std::isnan(largest) ? "NaN" : "Inf"));
}

bool IsModerate(DType dtype, double magnitude) {
  return VisitRealFloat(ComponentType(dtype), [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    const double margin = Limits::epsilon() * Limits::epsilon();
    return magnitude == 0 ||
           (magnitude >= Limits::min() / margin && magnitude <= Limits::max() * margin);
  });
}

}  // namespace tensoryard
