#pragma once

// NumPy's .npz format: a zip archive of .npy files.

#include <span>
#include <string>
#include <string_view>

#include "engine/core/host_array.h"

namespace tensoryard::formats {

inline constexpr std::string_view kZipMagic = "PK\x03\x04";

struct NamedArray {
  std::string name;
  HostArray array;
};

// An empty `key` takes the archive's only array.
absl::StatusOr<HostArray> ParseNpz(const HostArray& file, const std::string& key);

// Replaces `path` whole, or not at all.
absl::Status WriteNpz(std::span<const NamedArray> arrays, const std::string& path);

}  // namespace tensoryard::formats
