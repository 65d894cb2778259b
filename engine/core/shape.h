#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "engine/core/dtype.h"
#include "engine/core/sizes.h"

namespace tensoryard {

// One number per axis.
using Shape = absl::InlinedVector<std::int64_t, 4>;
// Strides count elements. A stride may be zero (a broadcast) or negative (a reversal).
using Strides = Shape;

// Formats a shape as Python prints a tuple: "()", "(3,)", "(3, 4)".
std::string FormatShape(std::span<const std::int64_t> shape);

// These two need a shape that has passed Validate.
std::int64_t ElementCount(std::span<const std::int64_t> shape);
Strides RowMajorStrides(const Shape& shape);

absl::StatusOr<Shape> BroadcastShapes(std::span<const std::int64_t> a,
                                      std::span<const std::int64_t> b);

// Maps `axis` in [-rank, rank) to [0, rank).
absl::StatusOr<int> NormalizeAxis(std::int64_t axis, int rank);

// A tensor's dtype and shape.
struct TensorType {
  DType dtype = DType::kFloat64;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t element_count() const { return ElementCount(shape); }
  std::int64_t byte_size() const { return element_count() * ItemSize(dtype); }

  friend bool operator==(const TensorType&, const TensorType&) = default;

  // Prints the type as in "float32 (3, 4)".
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const TensorType& type) {
    sink.Append(Name(type.dtype));
    sink.Append(" " + FormatShape(type.shape));
  }
};

// Checks a type that came from outside. The sizes and strides of a valid type cannot overflow.
absl::Status Validate(const TensorType& type);

absl::StatusOr<DType> ParseDType(std::string_view name);

// Refuses complex to real, which would drop the imaginary part.
absl::Status CheckConvertible(DType from, DType to);

}  // namespace tensoryard
