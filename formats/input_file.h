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

// A file, a pipe, or the decompressed contents of one, whose first bytes can be seen before it is
// read.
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

  // The first kilobyte. Call this before any Read.
  std::string_view start() const { return start_; }

  // Either of these replaces reading. Text returns the whole file as UTF-8, and Seekable returns a
  // descriptor that can seek and is at the file's start.
  absl::StatusOr<std::string> Text();
  absl::StatusOr<Descriptor> Seekable();

  // Reads compressed data to its end, where its checksum is. For a reader that stops early.
  absl::Status VerifyRest();

 private:
  absl::Status Peek();
  absl::StatusOr<std::int64_t> ReadPastStart(std::span<std::byte> to);

  // The bytes come from one of these two.
  Descriptor file_;
  const std::shared_ptr<ByteSource> decoder_;
  std::string start_;  // Bytes taken from the file that Read has yet to give.
  std::optional<std::int64_t> remaining_;
  // A terminal reports its end only once.
  bool has_ended_ = false;
};

}  // namespace tensoryard::formats
