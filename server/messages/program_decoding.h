#pragma once

#include <span>

#include "engine/program/program.h"

namespace tensoryard::server {

// Reads the format that program.proto describes. It checks everything but the slots and the types.
absl::StatusOr<program::Program> DecodeProgram(std::span<const std::byte> bytes,
                                               const Executor& host);

}  // namespace tensoryard::server
