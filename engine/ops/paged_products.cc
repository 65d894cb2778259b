#include "engine/ops/paged_products.h"

#include <algorithm>
#include <cmath>

#include "engine/memory/paging.h"
#include "engine/ops/composer.h"
#include "engine/ops/multiply.h"

namespace tensoryard {
namespace {

std::int64_t PagedBytes(const Tensor& x) { return x.is_paged() ? DistinctBytes(x) : 0; }

// The factors have one rank and the same leading extents.
class ProductInParts {
 public:
  ProductInParts(const Executor& executor, DType accumulator, Multiplier multiply)
      : executor_(executor), accumulator_(accumulator), multiply_(multiply) {}

  absl::StatusOr<Tensor> Of(const Tensor& a, const Tensor& b) const {
    const int rows = a.rank() - 2;
    const int columns = a.rank() - 1;
    TensorType type = {accumulator_, a.shape()};
    type.shape[columns] = b.shape()[columns];
    const bool cuts_a = PagedBytes(a) >= PagedBytes(b);
    const Tensor& larger = cuts_a ? a : b;
    const int axis = OutermostAxis(larger).value_or(0);
    const bool cuts_sums = axis == (cuts_a ? columns : rows);
    // Each part costs a pass over the other factor or over the result, which must not dominate.
    const std::int64_t repeated = cuts_sums ? type.byte_size() : DistinctBytes(cuts_a ? b : a);
    const std::int64_t most =
        std::max(PartBytes(executor_), std::min(repeated, MemoryCapacity(executor_) / 16) * 2);
    if (PagedBytes(larger) <= most) return OfResidentParts(a, b, type);

    const std::int64_t end = larger.shape()[axis];
    if (!cuts_sums)
      return ByStretches(a, b, type, axis,
                         std::max<std::int64_t>(most / (PagedBytes(larger) / end), 1));
    // Each level of the additions holds a whole result, so a large one is taken in halves.
    if (type.byte_size() > std::max(MemoryCapacity(executor_) / 32, kKiB)) {
      const auto longest =
          static_cast<int>(std::ranges::max_element(type.shape) - type.shape.begin());
      return ByStretches(a, b, type, longest, CeilDiv(type.shape[longest], 2));
    }
    TY_ASSIGN_OR_RETURN(const Tensor first,
                        Of(a.Part(columns, 0, end / 2), b.Part(rows, 0, end / 2)));
    TY_ASSIGN_OR_RETURN(const Tensor second,
                        Of(a.Part(columns, end / 2, end), b.Part(rows, end / 2, end)));
    return executor_.Binary(ScalarFunction::kAdd, first, second);
  }

 private:
  // Takes `step` indices of one of the result's axes at a time.
  absl::StatusOr<Tensor> ByStretches(const Tensor& a, const Tensor& b, const TensorType& type,
                                     int axis, std::int64_t step) const {
    TY_ASSIGN_OR_RETURN(Tensor result, executor_.Allocate(type));
    for (std::int64_t first = 0; first < type.shape[axis]; first += step) {
      const std::int64_t end = std::min(first + step, type.shape[axis]);
      TY_ASSIGN_OR_RETURN(const Tensor part,
                          Of(axis == type.rank() - 1 ? a : a.Part(axis, first, end),
                             axis == type.rank() - 2 ? b : b.Part(axis, first, end)));
      TY_RETURN_IF_ERROR(executor_.Assign(result.Part(axis, first, end), part));
    }
    return result;
  }

  absl::StatusOr<Tensor> OfResidentParts(const Tensor& a, const Tensor& b,
                                         const TensorType& type) const {
    TY_ASSIGN_OR_RETURN(const Tensor left, ReadOnce(executor_, a));
    TY_ASSIGN_OR_RETURN(const Tensor right, b.IsSameViewAs(a.Transposed())
                                                ? left.Transposed()
                                                : ReadOnce(executor_, b));
    TY_ASSIGN_OR_RETURN(const Tensor product, multiply_(left, right));
    TY_ASSIGN_OR_RETURN(const Tensor dense, executor_.Dense(product, accumulator_));
    return dense.Reshaped(type.shape);
  }

  const Executor& executor_;
  const DType accumulator_;
  const Multiplier multiply_;
};

// A factor that the other's parts all need is read once, if there is room for it.
absl::StatusOr<Tensor> ResidentIfSmall(const Executor& executor, const Tensor& x,
                                       const Tensor& other) {
  const bool is_small =
      PagedBytes(x) < PagedBytes(other) && PagedBytes(x) <= MemoryCapacity(executor) / 4;
  return is_small ? Resident(executor, x) : x;
}

}  // namespace

absl::StatusOr<std::optional<Tensor>> MultiplyWhole(const Executor& executor, const Tensor& a,
                                                    const Tensor& b, Multiplier multiply) {
  if (!IsWorthTakingWhole(executor, a) || !IsWorthTakingWhole(executor, b)) return std::nullopt;
  absl::StatusOr<Tensor> product = [&]() -> absl::StatusOr<Tensor> {
    TY_ASSIGN_OR_RETURN(const Tensor left, Resident(executor, a));
    // A kernel does half the work where it sees that both factors are one matrix.
    if (b.IsSameViewAs(a)) return multiply(left, left);
    if (a.rank() > 1 && b.IsSameViewAs(a.Transposed())) return multiply(left, left.Transposed());
    TY_ASSIGN_OR_RETURN(const Tensor right, Resident(executor, b));
    return multiply(left, right);
  }();
  if (absl::IsResourceExhausted(product.status())) return std::nullopt;
  return product;
}

absl::StatusOr<Tensor> MultiplyInParts(const Executor& executor, const Tensor& a, const Tensor& b,
                                       DType accumulator, Multiplier multiply) {
  TY_ASSIGN_OR_RETURN(const Shape batch, BroadcastShapes(std::span(a.shape()).first(a.rank() - 2),
                                                         std::span(b.shape()).first(b.rank() - 2)));
  const auto stacked = [&](const Tensor& x) {
    Shape shape = batch;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return x.BroadcastTo(shape);
  };
  TY_ASSIGN_OR_RETURN(const Tensor left, ResidentIfSmall(executor, a, b));
  TY_ASSIGN_OR_RETURN(const Tensor right, ResidentIfSmall(executor, b, a));
  return ProductInParts(executor, accumulator, multiply).Of(stacked(left), stacked(right));
}

absl::StatusOr<Tensor> MultiplyByVectorInParts(const Executor& executor, const Tensor& matrix,
                                               const Tensor& vector, DType accumulator) {
  const Tensor column = vector.BroadcastTo({1, vector.element_count()}).Transposed();
  const auto sums_with_vector_times = [&](double scale) -> absl::StatusOr<Tensor> {
    const auto multiply = [&](const Tensor& a, const Tensor& x) -> absl::StatusOr<Tensor> {
      if (scale == 1) return Matmul(executor, a, x, accumulator);
      Composer c(executor);
      TY_ASSIGN_OR_RETURN(const Tensor scaled,
                          c.Stored(c("multiply", {c.Given(x), c.Scalar(scale, accumulator)})));
      return Matmul(executor, a, scaled, accumulator);
    };
    TY_ASSIGN_OR_RETURN(const Tensor sums,
                        MultiplyInParts(executor, matrix, column, accumulator, multiply));
    return sums.Reshaped({sums.element_count()});
  };
  TY_ASSIGN_OR_RETURN(Tensor sums, sums_with_vector_times(1));
  // The kernel already takes such care within a part, and so of rows that no part divides.
  const bool has_whole_rows =
      OutermostAxis(matrix) == 0 && vector.byte_size() * 16 <= PartBytes(executor);
  if (has_whole_rows || IsIntegerOrBool(accumulator)) return sums;
  TY_ASSIGN_OR_RETURN(const double largest, executor.MaxMagnitude(sums));
  if (std::isfinite(largest)) return sums;
  const double scale = ComponentType(accumulator) == DType::kFloat32 ? 0x1p-64 : 0x1p-512;
  TY_ASSIGN_OR_RETURN(const Tensor scaled, sums_with_vector_times(scale));
  Composer c(executor);
  const Term first = c.Given(sums);
  const Term second = c("divide", {c.Given(scaled), c.Scalar(scale, accumulator)});
  // Scaling may turn a tiny factor into zero, and so a true infinity into NaN.
  const Term is_mended = c("logical_and", {c("logical_not", {c("isfinite", {first})}),
                                           c("isfinite", {c.Given(scaled)})});
  return c.Stored(c("where", {is_mended, second, first}));
}

}  // namespace tensoryard
