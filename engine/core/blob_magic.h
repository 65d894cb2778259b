#pragma once

#include <string_view>

namespace tensoryard {

// How a compressed tensor begins. As in PNG, the odd bytes expose a transfer in text mode.
inline constexpr std::string_view kBlobMagic = "\x89TYARD\r\n";

}  // namespace tensoryard
