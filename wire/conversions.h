#pragma once

// Conversions between the protocol's messages and the types of engine/core, for the daemon and the
// client.

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/core/attributes.h"
#include "engine/core/shape.h"
#include "tensoryard/v1/service.pb.h"

namespace tensoryard::wire {

using AttributeMap = google::protobuf::Map<std::string, v1::Attribute>;

absl::StatusOr<DType> FromWire(v1::DType dtype);
// The result has passed Validate.
absl::StatusOr<TensorType> FromWire(v1::DType dtype,
                                    const google::protobuf::RepeatedField<std::int64_t>& shape);
inline absl::StatusOr<TensorType> FromWire(const v1::TensorType& type) {
  return FromWire(type.dtype(), type.shape());
}

// `out` is a v1::TensorType or a v1::Tensor.
template <typename Message>
void SetType(const TensorType& type, Message& out) {
  out.set_dtype(static_cast<v1::DType>(type.dtype));
  out.mutable_shape()->Assign(type.shape.begin(), type.shape.end());
}

absl::StatusOr<Attributes> FromWire(const AttributeMap& attributes);
void ToWire(const Attributes& attributes, AttributeMap& out);

OpInfo FromWire(const v1::OpInfo& info);
void ToWire(const OpInfo& info, v1::OpInfo& out);

absl::Status FromWire(const v1::Error& error);
void ToWire(const absl::Status& status, v1::Error& out);

// Returns the name of the error's kind, as v1::Error::kind spells it.
std::string_view KindName(const absl::Status& status);
absl::Status MakeError(int code, std::string_view message, std::string_view kind_name);

}  // namespace tensoryard::wire
