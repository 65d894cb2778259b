#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/core/descriptor.h"

namespace tensoryard::formats {

// Bytes that are read once, in order.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Gives fewer than were asked for only at the end.
  virtual absl::StatusOr<std::int64_t> Read(std::span<std::byte> to) = 0;
  // Unknown for a pipe.
  virtual std::optional<std::int64_t> remaining() const = 0;

  absl::StatusOr<std::string> ReadHeader(std::int64_t bytes);
  absl::Status Skip(std::int64_t bytes);
};

// A file or a pipe. The path "-" means standard input.
class InputFile final : public ByteSource {
 public:
  static absl::StatusOr<std::shared_ptr<InputFile>> Open(const std::string& path);

  explicit InputFile(Descriptor file) : file_(std::move(file)) {}

  absl::StatusOr<std::int64_t> Read(std::span<std::byte> to) override;
  std::optional<std::int64_t> remaining() const override { return remaining_; }

  // Its first few bytes, before any is read.
  std::string_view start() const { return start_; }

  // In place of reading: all of it in UTF-8, or as a descriptor that can seek.
  absl::StatusOr<std::string> Text();
  absl::StatusOr<Descriptor> Seekable();

 private:
  Descriptor file_;
  std::string start_;  // Taken from the file, and yet to be read.
  std::optional<std::int64_t> remaining_;
};

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<std::byte> BytesOf(std::string& text) {
  return std::as_writable_bytes(std::span(text));
}

}  // namespace tensoryard::formats
