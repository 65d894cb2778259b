#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "client/client.h"

namespace tensoryard::cli {

// Reads Python's integers and slices with commas between them, such as "7,100:200,::2". Returns
// nullopt for any other text, and for a step of zero.
std::optional<std::vector<client::Slice>> ParseIndex(std::string_view text);

}  // namespace tensoryard::cli
