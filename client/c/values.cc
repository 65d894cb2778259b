#include "client/c/values.h"

#include <algorithm>

#include "client/c/boundary.h"
#include "client/c/handles.h"
#include "client/c/memory.h"

namespace tensoryard::c_client {
namespace {

ty_value OfKind(ValueKind kind, ty_value value) {
  value.kind = static_cast<int>(kind);
  return value;
}

// A wrong argument leaves a value that the call which is given it refuses.
ty_value Shaped(const void* data, ty_dtype dtype, int rank, const std::int64_t* shape) {
  if (shape == nullptr && rank > 0) return {};
  ty_value value = OfKind(ValueKind::kMemory, {.dtype = dtype, .rank = rank, .data = data});
  if (rank <= TY_MAX_RANK) std::copy_n(shape, rank, value.shape);
  return value;
}

ty_value Dense(ty_value value, bool is_row_major) {
  const std::optional<DType> dtype = DTypeFromNumber(value.dtype);
  if (!dtype || value.rank > TY_MAX_RANK) return value;
  // Unsigned, since the shape has not been checked yet.
  std::uint64_t stride = ItemSize(*dtype);
  for (int i = 0; i < value.rank; ++i) {
    const int axis = is_row_major ? value.rank - 1 - i : i;
    value.strides[axis] = static_cast<std::int64_t>(stride);
    stride *= value.shape[axis];
  }
  return value;
}

std::optional<client::Operand> NumberOf(const ty_value& value) {
  if (Is(ValueKind::kBoolean, value)) return value.integer != 0;
  if (Is(ValueKind::kInteger, value)) return value.integer;
  if (Is(ValueKind::kReal, value)) return value.parts[0];
  if (Is(ValueKind::kComplex, value)) return std::complex(value.parts[0], value.parts[1]);
  return std::nullopt;
}

}  // namespace

std::string_view Describe(const ty_value& value) {
  if (Is(ValueKind::kMemory, value)) return "memory";
  if (Is(ValueKind::kResident, value)) return "an array";
  if (Is(ValueKind::kBoolean, value)) return "a boolean";
  if (Is(ValueKind::kInteger, value)) return "an integer";
  if (Is(ValueKind::kReal, value)) return "a real number";
  if (Is(ValueKind::kComplex, value)) return "a complex number";
  return Is(ValueKind::kText, value) ? "text" : "no value";
}

absl::StatusOr<client::Array> Uploader::ArrayOf(const ty_value& value) const {
  if (Is(ValueKind::kResident, value)) return Find(static_cast<const ty_array*>(value.data));
  if (const std::optional<client::Operand> number = NumberOf(value)) {
    return std::visit([&](auto each) { return session_.Put(std::span(&each, 1), {}, device_); },
                      *number->number());
  }
  if (!Is(ValueKind::kMemory, value))
    return InvalidArgument("needs memory, an array or a number, and got %s", Describe(value));
  TY_ASSIGN_OR_RETURN(const Memory memory, Memory::From(value));
  return memory.Put(session_, device_);
}

absl::StatusOr<std::vector<client::Operand>> Uploader::OperandsOf(int count,
                                                                  const ty_value* values) const {
  TY_ASSIGN_OR_RETURN(const std::span<const ty_value> given, ListFrom(values, count, "operands"));
  std::vector<client::Operand> operands;
  for (const ty_value& value : given) {
    std::optional<client::Operand> operand = NumberOf(value);
    if (!operand) {
      TY_ASSIGN_OR_RETURN(operand, ArrayOf(value));
    }
    operands.push_back(*std::move(operand));
  }
  return operands;
}

absl::StatusOr<std::vector<client::Slice>> IndexFrom(int count, const ty_slice* index) {
  TY_ASSIGN_OR_RETURN(const std::span<const ty_slice> given, ListFrom(index, count, "slices"));
  std::vector<client::Slice> slices;
  for (const auto& [start, stop, step] : given) {
    client::Slice& slice = slices.emplace_back(client::Slice{.step = step});
    if (start != TY_END || step == 0) slice.start = start;
    if (stop != TY_END) slice.stop = stop;
  }
  return slices;
}

extern "C" {

ty_value ty_row_major(const void* data, ty_dtype dtype, int rank, const int64_t* shape) {
  return Dense(Shaped(data, dtype, rank, shape), /*is_row_major=*/true);
}

ty_value ty_column_major(const void* data, ty_dtype dtype, int rank, const int64_t* shape) {
  return Dense(Shaped(data, dtype, rank, shape), /*is_row_major=*/false);
}

ty_value ty_strided(const void* data, ty_dtype dtype, int rank, const int64_t* shape,
                    const int64_t* strides) {
  if (strides == nullptr && rank > 0) return {};
  ty_value value = Shaped(data, dtype, rank, shape);
  if (rank <= TY_MAX_RANK) std::copy_n(strides, rank, value.strides);
  return value;
}

ty_value ty_resident(const ty_array* array) {
  return OfKind(ValueKind::kResident, {.data = array});
}
ty_value ty_boolean(int flag) { return OfKind(ValueKind::kBoolean, {.integer = flag}); }
ty_value ty_integer(int64_t number) { return OfKind(ValueKind::kInteger, {.integer = number}); }
ty_value ty_real(double number) { return OfKind(ValueKind::kReal, {.parts = {number, 0}}); }
ty_value ty_complex(double real, double imaginary) {
  return OfKind(ValueKind::kComplex, {.parts = {real, imaginary}});
}
ty_value ty_text(const char* text) { return OfKind(ValueKind::kText, {.data = text}); }

ty_slice ty_all() { return {0, TY_END, 1}; }
ty_slice ty_at(int64_t index) { return {index, 0, 0}; }
ty_slice ty_range(int64_t start, int64_t stop) { return {start, stop, 1}; }

}  // extern "C"

}  // namespace tensoryard::c_client
