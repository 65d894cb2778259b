#pragma once

// The arrays that every format reads into and writes from. Neither kind holds all of a binary
// file's bytes.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/core/host_array.h"
#include "engine/core/sparse_layout.h"
#include "formats/input_file.h"
#include "formats/metadata.h"

namespace tensoryard::formats {

// An array in a file, whose elements are read on demand.
struct InputArray {
  TensorType type;
  // Whether the first axis varies fastest among the bytes.
  bool column_major = false;
  // Whether the format has only rows and columns, so that a single row or column could be meant as
  // a vector or as a matrix.
  bool is_table = false;
  // Reads whole, little-endian elements from a byte offset. Calls must come in order.
  std::function<absl::Status(std::int64_t offset, std::span<std::byte> to)> fill;
  // Messages that tell the user what was skipped.
  std::vector<std::string> notes;
};

InputArray InMemory(HostArray array);

// How an array's elements lie in a ByteSource.
struct StreamLayout {
  TensorType type;
  bool column_major = false;
  bool big_endian = false;
  // Whether it is an error for bytes to follow.
  bool ends_the_source = true;
};
absl::StatusOr<InputArray> Streamed(std::shared_ptr<ByteSource> source, const StreamLayout& layout);

using Sink = absl::FunctionRef<absl::Status(std::span<const std::byte>)>;

// An array to be written, whose elements are fetched on demand.
struct OutputArray {
  std::string name;
  TensorType type;
  // Gives all the bytes to the sink, in pieces of any size. May be called on another thread.
  std::function<absl::Status(Sink sink, bool column_major)> send;
  // Set if these bytes are a packed sparse matrix.
  std::optional<SparseLayout> sparse;
  // For .npz: whether this vector of uint8 is to be written as one string.
  bool is_text = false;
};

// Writes an array as text. `append(element, index, text)` formats each element, and `write` is
// called with the text of each piece.
absl::Status SendAsText(const OutputArray& array, bool column_major,
                        absl::FunctionRef<void(const void*, std::int64_t, std::string&)> append,
                        absl::FunctionRef<absl::Status(std::string_view)> write);

}  // namespace tensoryard::formats
