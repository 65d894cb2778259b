#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/backend/stream.h"

namespace tensoryard::codec {

// The magnitude, among the nonzero `values`, that as near to `wanted` of them reach as ties allow,
// and at least one. It is 1 if all are zero.
absl::StatusOr<double> ThresholdSending(Stream& stream, const Reals& values, std::int64_t wanted);

}  // namespace tensoryard::codec
