#pragma once

#include <CLI/CLI.hpp>

#include "cli/invocation.h"

namespace tensoryard::cli {

// Adds the options for reading operands' files. Call it after adding the command's own --dtype, if
// it has one.
void AddReadingOptions(CLI::App& command, Invocation& invocation);
void AddWritingOptions(CLI::App& command, Invocation& invocation);

}  // namespace tensoryard::cli
