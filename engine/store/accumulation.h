#pragma once

#include "engine/store/stored.h"

namespace tensoryard {

// Returns a name's value plus `alpha` times `x`. A name that does not exist yet counts as zero.
absl::StatusOr<Tensor> Accumulated(const std::optional<Stored>& existing, const Tensor& x,
                                   Complex<double> alpha, Streams& streams);

}  // namespace tensoryard
