#pragma once

#include <span>

#include "cli/invocation.h"
#include "cli/printer.h"
#include "formats/array_files.h"

namespace tensoryard::cli {

// For an output that is a file or standard output.
absl::StatusOr<formats::Destination> DestinationOf(const Invocation& invocation);

// Prints the results, stores them or writes them, as the invocation's output says.
absl::Status Deliver(std::span<const client::Result> results, const Invocation& invocation,
                     const client::Session& session, Printer& printer);

}  // namespace tensoryard::cli
