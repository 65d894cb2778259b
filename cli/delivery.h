#pragma once

#include <span>

#include "cli/invocation.h"
#include "cli/printer.h"
#include "formats/array_files.h"

namespace tensoryard::cli {

// Returns where to write, for an output that is a file or standard output.
absl::StatusOr<formats::Destination> DestinationOf(const Invocation& invocation);

// Gives an array's bytes to the sink, with a progress bar if that takes long.
absl::Status Receive(client::Array array, formats::Sink sink, bool column_major);

// Prints the results, stores them or writes them, as the invocation's output says. A file that
// holds several also gets the metadata.
absl::Status Deliver(std::span<const client::Result> results, const Invocation& invocation,
                     const client::Session& session, Printer& printer,
                     const formats::Metadata& metadata = {});

}  // namespace tensoryard::cli
