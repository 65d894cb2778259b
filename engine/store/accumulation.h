#pragma once

#include "engine/store/stored.h"

namespace tensoryard {

// What a name holds once `alpha` times `x` has been added to it. It need not exist yet.
absl::StatusOr<Tensor> Accumulated(const std::optional<Stored>& existing, const Tensor& x,
                                   Complex<double> alpha, Streams& streams);

}  // namespace tensoryard
