#pragma once

// Turns C's values and slices into what the C++ client takes.

#include <optional>
#include <string_view>
#include <vector>

#include "client/c/tensoryard.h"
#include "client/client.h"

namespace tensoryard::c_client {

enum class ValueKind : std::uint8_t {
  kNone,
  kMemory,
  kResident,
  kBoolean,
  kInteger,
  kReal,
  kComplex,
  kText
};

inline bool Is(ValueKind kind, const ty_value& value) {
  return value.kind == static_cast<int>(kind);
}

// Names the value's kind for an error message, as in "an integer".
std::string_view Describe(const ty_value& value);

// Uploads the values that are not in the server yet.
class Uploader {
 public:
  Uploader(const client::Session& session, std::string_view device)
      : session_(session), device_(device) {}

  // A number becomes a scalar of bool, int64, float64 or complex128.
  absl::StatusOr<client::Array> ArrayOf(const ty_value& value) const;
  // Uploads the values that are in the caller's memory. Numbers stay numbers.
  absl::StatusOr<std::vector<client::Operand>> OperandsOf(int count, const ty_value* values) const;

 private:
  const client::Session& session_;
  const std::string_view device_;
};

absl::StatusOr<std::vector<client::Slice>> IndexFrom(int count, const ty_slice* index);

}  // namespace tensoryard::c_client
