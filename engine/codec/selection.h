#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/backend/stream.h"

namespace tensoryard::codec {

// Returns the threshold that about `wanted` of the values reach in magnitude: as nearly as ties
// allow, and at least one. It is the magnitude of a nonzero value, or 1 if all the values are zero.
absl::StatusOr<double> ThresholdSending(Stream& stream, const Reals& values, std::int64_t wanted);

}  // namespace tensoryard::codec
