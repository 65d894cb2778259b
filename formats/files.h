#pragma once

// Whole files in and out. The path "-" means standard input or output.

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "engine/core/host_array.h"

namespace tensoryard::formats {

// A file's bytes as a vector of uint8, mapped into memory where it is a regular file.
absl::StatusOr<HostArray> ReadBytes(const std::string& path);

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Appears at its path whole, at Commit, or not at all.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path);

  OutputFile(std::FILE* file, std::string path, std::string draft_path)
      : file_(file), path_(std::move(path)), draft_path_(std::move(draft_path)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  absl::Status Write(std::string_view bytes);
  absl::Status Commit();

 private:
  std::FILE* const file_;
  const std::string path_;
  // Empty for a pipe or a device, which is written directly.
  std::string draft_path_;
};

}  // namespace tensoryard::formats
