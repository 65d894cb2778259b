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
// Returns the bytes that come before the elements.
std::string NpyHeader(const TensorType& type);
// The same for one string of so many bytes.
std::string NpyTextHeader(std::int64_t bytes);
// The ASCII of a whole file that holds one short string, or nothing.
std::string TextInNpy(std::string_view file);

}  // namespace tensoryard::formats
