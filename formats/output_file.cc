#include "formats/output_file.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

absl::Status CannotWrite() { return absl::ErrnoToStatus(errno, "cannot write it"); }

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path,
                                                               Compression compression) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const bool exists = fs::exists(path, ignored);
  const bool direct = path == "-" || (exists && !fs::is_regular_file(path, ignored));
  // Through a link, it is the link's target that is replaced.
  const std::string target = exists && !direct ? fs::canonical(path, ignored).string() : path;
  const std::string draft = direct ? "" : absl::StrCat(target, ".", getpid(), ".part");
  std::FILE* file = path == "-" ? fdopen(dup(STDOUT_FILENO), "w")
                    : direct    ? std::fopen(path.c_str(), "we")
                                : std::fopen(draft.c_str(), "wxe");
  if (file == nullptr) return CannotWrite();
  if (exists && !direct) fs::permissions(draft, fs::status(target, ignored).permissions(), ignored);
  auto output = std::make_unique<OutputFile>(file, target, draft);
  output->packer_ =
      StreamPacker::Create(compression, std::bind_front(&OutputFile::WriteAsItIs, output.get()));
  return output;
}

OutputFile::~OutputFile() {
  std::fclose(file_);
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
}

absl::Status OutputFile::Write(std::string_view bytes) {
  return packer_ != nullptr ? packer_->Pack(bytes, /*is_last=*/false) : WriteAsItIs(bytes);
}

absl::Status OutputFile::WriteAsItIs(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size()) return absl::OkStatus();
  return CannotWrite();
}

absl::Status OutputFile::Commit() {
  if (packer_ != nullptr) TY_RETURN_IF_ERROR(packer_->Pack("", /*is_last=*/true));
  if (std::fflush(file_) != 0 ||
      (!draft_path_.empty() &&
       (fsync(fileno(file_)) != 0 || std::rename(draft_path_.c_str(), path_.c_str()) != 0))) {
    return CannotWrite();
  }
  draft_path_.clear();
  return absl::OkStatus();
}

}  // namespace tensoryard::formats
