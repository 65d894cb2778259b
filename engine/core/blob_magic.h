#pragma once

#include <string_view>

namespace tensoryard {

// The first bytes of a compressed tensor. As in PNG, the odd bytes expose a transfer in text mode.
inline constexpr std::string_view kBlobMagic = "\x89TYARD\r\n";

}  // namespace tensoryard
