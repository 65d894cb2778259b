#pragma once

// Conversions between the protocol's messages and the engine's names.

#include <string>
#include <vector>

#include "engine/runtime/engine.h"
#include "tensoryard/v1/names.pb.h"
#include "tensoryard/v1/tensor.pb.h"

namespace tensoryard::server {

// Leaves the attrs out.
void ToWire(const Engine& engine, const NameInfo& info, v1::StoredTensor& out);

absl::StatusOr<Change> ChangeFromWire(const std::string& name, const v1::ChangeRule& rule);
absl::StatusOr<std::vector<Wanted>> WantedFromWire(
    const google::protobuf::RepeatedPtrField<v1::Wanted>& names);

}  // namespace tensoryard::server
