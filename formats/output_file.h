#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "formats/compression.h"

namespace tensoryard::formats {

// A file that appears at its path whole, at Commit, or not at all. The path "-" means standard
// output.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(
      const std::string& path, Compression compression = Compression::kNone);

  OutputFile(std::FILE* file, std::string path, std::string draft_path)
      : file_(file), path_(std::move(path)), draft_path_(std::move(draft_path)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  absl::Status Write(std::string_view bytes);
  absl::Status Commit();

 private:
  absl::Status WriteAsItIs(std::string_view bytes);

  std::FILE* const file_;
  const std::string path_;
  // The temporary file that Commit renames. Empty for a pipe or a device, which is written
  // directly.
  std::string draft_path_;
  // Null unless the file is compressed.
  std::unique_ptr<StreamPacker> packer_;
};

}  // namespace tensoryard::formats
