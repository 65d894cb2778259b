#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/client.h"

namespace tensoryard::cli {

// How one codec did on the user's data. The times are the server's own.
struct CodecTrial {
  std::string codec;
  std::string setting;
  std::int64_t original_bytes = 0;
  std::int64_t blob_bytes = 0;
  double compress_seconds = 0;
  double decompress_seconds = 0;
  double largest_error = 0;
  // The norm of the error divided by the norm of the tensor.
  double relative_error = 0;
  // Why the codec cannot take this data, if it cannot.
  std::string refusal;

  double ratio() const {
    return static_cast<double>(original_bytes) / static_cast<double>(blob_bytes);
  }
};

// `attributes` are those of the op compress.
absl::StatusOr<CodecTrial> TryCodec(const client::Session& session, const client::Array& x,
                                    const Attributes& attributes);

// A setting that is not among `attributes` is chosen to suit the data.
absl::StatusOr<std::vector<CodecTrial>> TryAllCodecs(const client::Session& session,
                                                     const client::Array& x,
                                                     const Attributes& attributes);

std::vector<std::string> CodecNames();

}  // namespace tensoryard::cli
