#pragma once

// NumPy's .npy format.

#include <string>
#include <string_view>

#include "engine/core/host_array.h"

namespace tensoryard::formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Takes every version, either byte order and either axis order. Where it can, the result shares
// the bytes of `file`.
absl::StatusOr<HostArray> ParseNpy(const HostArray& file);

// What comes before the elements. Fails for the dtypes that NumPy lacks.
absl::StatusOr<std::string> NpyHeader(const TensorType& type);

}  // namespace tensoryard::formats
