#include "engine/ops/lines.h"

#include "engine/ops/composer.h"

namespace tensoryard {

Tensor WithAxisMoved(const Tensor& x, int from, int to) {
  const auto moved = [&](Shape values) {
    const std::int64_t value = values[from];
    values.erase(values.begin() + from);
    values.insert(values.begin() + to, value);
    return values;
  };
  return x.View(moved(x.shape()), moved(x.strides()));
}

absl::StatusOr<Lines> Lines::Of(const Executor& executor, const Tensor& x, int axis, DType dtype,
                                bool to_change) {
  const Tensor moved = WithAxisMoved(x, axis, x.rank() - 1);
  TY_ASSIGN_OR_RETURN(Tensor dense,
                      to_change ? executor.Copy(moved, dtype) : executor.Dense(moved, dtype));
  const std::int64_t length = x.shape()[axis];
  return Lines{std::move(dense), axis, length, length == 0 ? 0 : x.element_count() / length};
}

absl::StatusOr<Lines> Lines::Like(const Executor& executor, DType dtype,
                                  std::int64_t new_length) const {
  Shape shape = tensor.shape();
  shape.back() = new_length;
  TY_ASSIGN_OR_RETURN(Tensor fresh, executor.Allocate({dtype, shape}));
  return Lines{std::move(fresh), axis, new_length, new_length == 0 ? 0 : count};
}

absl::StatusOr<Tensor> AsIndices(const Executor& executor, const Tensor& x) {
  return x.dtype() == DType::kUint64 ? executor.Copy(x, DType::kInt64, /*saturate=*/true)
                                     : executor.Dense(x, DType::kInt64);
}

absl::Status RequireIntegers(std::string_view what, const TensorType& type) {
  if (IsIntegerOrBool(type.dtype) && type.dtype != DType::kBool) return absl::OkStatus();
  return TypeError("%s must be integers, got %v", what, type);
}

absl::StatusOr<std::int64_t> CountOfTrue(const Executor& executor, const Tensor& mask) {
  Composer c(executor);
  const auto count = c.Read<std::int64_t>(c("count_nonzero", {c.Given(mask)}));
  TY_RETURN_IF_ERROR(c.status());
  return count;
}

}  // namespace tensoryard
