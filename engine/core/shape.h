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
// Counted in elements. May be zero (a broadcast) or negative (a reversal).
using Strides = Shape;

// As Python prints a tuple: "()", "(3,)", "(3, 4)".
std::string FormatShape(std::span<const std::int64_t> shape);

// These two need a shape that has passed Validate.
std::int64_t ElementCount(std::span<const std::int64_t> shape);
Strides RowMajorStrides(const Shape& shape);

absl::StatusOr<Shape> BroadcastShapes(std::span<const std::int64_t> a,
                                      std::span<const std::int64_t> b);

// Maps `axis` in [-rank, rank) to [0, rank).
absl::StatusOr<int> NormalizeAxis(std::int64_t axis, int rank);

struct TensorType {
  DType dtype = DType::kFloat64;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t element_count() const { return ElementCount(shape); }
  std::int64_t byte_size() const { return element_count() * ItemSize(dtype); }

  friend bool operator==(const TensorType&, const TensorType&) = default;

  // "float32 (3, 4)".
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const TensorType& type) {
    sink.Append(Name(type.dtype));
    sink.Append(" " + FormatShape(type.shape));
  }
};

// Every type from outside passes through here; afterwards its sizes and strides cannot overflow.
absl::Status Validate(const TensorType& type);

absl::StatusOr<DType> ParseDType(std::string_view name);

// Refuses complex to real, which would drop the imaginary part.
absl::Status CheckConvertible(DType from, DType to);

}  // namespace tensoryard
