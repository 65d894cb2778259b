#include "engine/core/shape.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/core/byte_units.h"
#include "engine/core/status.h"

namespace tensoryard {

std::string FormatShape(std::span<const std::int64_t> shape) {
  if (shape.size() > kMaxRank) {
    return absl::StrCat("(", absl::StrJoin(shape.first(kMaxRank), ", "), ", ...)");
  }
  return absl::StrCat("(", absl::StrJoin(shape, ", "), shape.size() == 1 ? ",)" : ")");
}

std::int64_t ElementCount(std::span<const std::int64_t> shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

Strides RowMajorStrides(const Shape& shape) {
  Strides strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

absl::StatusOr<Shape> BroadcastShapes(std::span<const std::int64_t> a,
                                      std::span<const std::int64_t> b) {
  Shape result(std::max(a.size(), b.size()));
  for (std::size_t back = 1; back <= result.size(); ++back) {
    const std::int64_t from_a = back <= a.size() ? a[a.size() - back] : 1;
    const std::int64_t from_b = back <= b.size() ? b[b.size() - back] : 1;
    if (from_a != from_b && from_a != 1 && from_b != 1) {
      return InvalidArgument("shapes %s and %s do not broadcast", FormatShape(a), FormatShape(b));
    }
    result[result.size() - back] = from_a == 1 ? from_b : from_a;
  }
  return result;
}

absl::StatusOr<int> NormalizeAxis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("axis %d is out of range for rank %d", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::Status Validate(const TensorType& type) {
  if (type.shape.size() > kMaxRank) {
    return InvalidArgument("rank %d is above the limit of %d", type.shape.size(), kMaxRank);
  }
  // Zero extents count as one: an empty tensor's strides must not overflow either.
  std::int64_t bytes = ItemSize(type.dtype);
  for (const std::int64_t extent : type.shape) {
    if (extent < 0)
      return InvalidArgument("shape %s has a negative extent", FormatShape(type.shape));
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes) ||
        bytes > kMaxTensorBytes) {
      return InvalidArgument("the size of %v overflows the limit of %s", type,
                             FormatBytes(kMaxTensorBytes));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<DType> ParseDType(std::string_view name) {
  if (const auto dtype = DTypeFromName(name)) return *dtype;
  return TypeError("unknown dtype %s; the dtypes are %s", Quoted(name),
                   absl::StrJoin(kAllDTypes, ", "));
}

absl::Status CheckConvertible(DType from, DType to) {
  if (!IsComplex(from) || IsComplex(to) || to == DType::kBool) return absl::OkStatus();
  return TypeError("cannot convert %v to %v: the imaginary part would be lost", from, to);
}

}  // namespace tensoryard
