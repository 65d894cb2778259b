#pragma once

// NumPy's .npy format.

#include <string>
#include <string_view>

#include "formats/arrays.h"

namespace tensoryard::formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Takes every version, either byte order and either axis order.
absl::StatusOr<InputArray> ReadNpy(std::shared_ptr<ByteSource> source);

bool NumpyHas(DType dtype);
// What comes before the elements.
std::string NpyHeader(const TensorType& type);

}  // namespace tensoryard::formats
