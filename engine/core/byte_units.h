#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tensoryard {

// Formats a size for people, as in "512 B" or "1.5 GiB".
std::string FormatBytes(std::int64_t bytes);

// Reads "8GiB", "500 MB" or "4096". KiB, MiB, GiB and TiB are powers of 1024, as are K, M, G and T;
// kB, MB, GB and TB are powers of 1000.
absl::StatusOr<std::int64_t> ParseBytes(std::string_view text);

}  // namespace tensoryard
