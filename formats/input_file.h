#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/core/descriptor.h"
#include "formats/byte_source.h"

namespace tensoryard::formats {

// A file, a pipe or what one of them expands to, whose first bytes can be seen before it is read.
class InputFile final : public ByteSource {
 public:
  // The path "-" means standard input.
  static absl::StatusOr<std::shared_ptr<InputFile>> Open(const std::string& path);
  static absl::StatusOr<std::shared_ptr<InputFile>> Open(Descriptor file);
  static absl::StatusOr<std::shared_ptr<InputFile>> Decoding(std::shared_ptr<ByteSource> decoder);

  InputFile(Descriptor file, std::shared_ptr<ByteSource> decoder)
      : file_(std::move(file)), decoder_(std::move(decoder)) {}

  absl::StatusOr<std::int64_t> Read(std::span<std::byte> to) override;
  std::optional<std::int64_t> remaining() const override { return remaining_; }
  absl::Status Skip(std::int64_t bytes) override;

  // Its first kilobyte, before any is read.
  std::string_view start() const { return start_; }

  // In place of reading: all of it in UTF-8, or as a descriptor that can seek and is at its start.
  absl::StatusOr<std::string> Text();
  absl::StatusOr<Descriptor> Seekable();

  // For a reader that stops before the end, where compressed data keeps its checksum.
  absl::Status VerifyRest();

 private:
  absl::Status Peek();
  absl::StatusOr<std::int64_t> ReadPastStart(std::span<std::byte> to);

  // The bytes come from one of these two.
  Descriptor file_;
  const std::shared_ptr<ByteSource> decoder_;
  std::string start_;  // Taken from the file, and yet to be read.
  std::optional<std::int64_t> remaining_;
  // A terminal reports its end only once.
  bool has_ended_ = false;
};

}  // namespace tensoryard::formats
