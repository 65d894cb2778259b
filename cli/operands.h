#pragma once

#include <string>
#include <string_view>

#include "absl/strings/strip.h"
#include "cli/invocation.h"
#include "client/client.h"
#include "formats/input_group.h"

namespace tensoryard::cli {

// Names may be typed with their "@" or without.
inline std::string_view StoredName(std::string_view text) { return absl::StripPrefix(text, "@"); }

// If the error is for a missing name, adds the nearest name that exists.
absl::Status SuggestingName(const absl::Status& error, const client::Session& session,
                            std::span<const std::string> wanted);

// Runs an op that has one result.
absl::StatusOr<client::Array> Apply(std::string_view op, const client::Array& operand,
                                    const Attributes& attributes = {});

// What an op needs as one of its operands, which decides how a table of one row or column is read.
enum class OperandRole : std::uint8_t { kAny, kVector, kMatrix };

OperandRole RoleOf(std::string_view op, std::size_t position);

// Which files give a sparse matrix, packed, and not a dense one. A name gives what it holds.
enum class SparseFiles : std::uint8_t { kNone, kFromScipy, kAllSparse, kAll };

// For a command's operand, or for put's values.
SparseFiles SparseFilesFor(const Invocation& invocation, std::size_t position);

// Gets a command's operands to the server, in order, and says what it skipped in their files.
class OperandReader {
 public:
  OperandReader(const Invocation& invocation, const client::Session& session)
      : invocation_(invocation),
        session_(session),
        device_(invocation.device == "auto" ? "" : invocation.device) {}

  absl::StatusOr<client::Array> Read(const std::string& text, OperandRole role = OperandRole::kAny,
                                     SparseFiles sparse = SparseFiles::kNone);

  // Reads an operand for a command that can take all of a file's arrays. Such a file goes to
  // `read_all`, and any other operand to `read_one`.
  absl::Status ReadWhole(const std::string& text,
                         absl::FunctionRef<absl::Status(const formats::InputGroup&)> read_all,
                         absl::FunctionRef<absl::Status(client::Array)> read_one);
  // Uploads an array as it is, whatever --dtype says.
  absl::StatusOr<client::Array> Send(const formats::InputArray& input) const;

  // The attrs of the name that an operand was read from, if that holds a quantized matrix.
  // Otherwise nothing.
  absl::StatusOr<std::string> QuantizedAttrs(const std::string& text,
                                             const client::Array& array) const;

  // Prints a note for the user, unless the command is quiet.
  void Note(std::string_view note) const;
  const Invocation& invocation() const { return invocation_; }

 private:
  absl::StatusOr<client::Array> SendOnly(const formats::InputGroup& group, OperandRole role,
                                         SparseFiles sparse) const;
  absl::StatusOr<client::Array> Converted(absl::StatusOr<client::Array> array) const;
  absl::StatusOr<client::Array> Load(const std::string& text) const;
  absl::StatusOr<formats::InputGroup> Open(const std::string& text);

  const Invocation& invocation_;
  const client::Session& session_;
  const std::string device_;
  std::size_t shapes_used_ = 0;
};

}  // namespace tensoryard::cli
