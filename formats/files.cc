#include "formats/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/core/descriptor.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

absl::Status Failed(std::string_view doing) { return absl::ErrnoToStatus(errno, doing); }

HostArray ByteVector(std::int64_t size, std::shared_ptr<std::byte> data) {
  return {.type = {.dtype = DType::kUint8, .shape = {size}}, .data = std::move(data)};
}

absl::StatusOr<HostArray> ReadToEnd(const Descriptor& file) {
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  for (std::int64_t size = 0;;) {
    bytes->resize(size + (64 * kKiB));
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), bytes->data() + size, 64 * kKiB));
    if (got < 0) return Failed("cannot read it");
    if (got == 0) return ByteVector(size, {bytes, bytes->data()});
    size += got;
  }
}

}  // namespace

absl::StatusOr<HostArray> ReadBytes(const std::string& path) {
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info{};
  if (!file.valid() || fstat(file.get(), &info) != 0) return Failed("cannot read it");
  const std::int64_t size = info.st_size;
  if (path == "-" || !S_ISREG(info.st_mode) || size == 0) return ReadToEnd(file);
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (data == MAP_FAILED) return Failed("cannot read it");
  return ByteVector(size,
                    {static_cast<std::byte*>(data), [size](std::byte* p) { munmap(p, size); }});
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path) {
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
  if (file == nullptr) return Failed("cannot write it");
  if (exists && !direct) fs::permissions(draft, fs::status(target, ignored).permissions(), ignored);
  return std::make_unique<OutputFile>(file, target, draft);
}

OutputFile::~OutputFile() {
  std::fclose(file_);
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
}

absl::Status OutputFile::Write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size()) return absl::OkStatus();
  return Failed("cannot write it");
}

absl::Status OutputFile::Commit() {
  if (std::fflush(file_) != 0 ||
      (!draft_path_.empty() && std::rename(draft_path_.c_str(), path_.c_str()) != 0)) {
    return Failed("cannot write it");
  }
  draft_path_.clear();
  return absl::OkStatus();
}

}  // namespace tensoryard::formats
