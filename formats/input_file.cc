#include "formats/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "engine/core/sizes.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

absl::Status CannotRead() { return absl::ErrnoToStatus(errno, "cannot read it"); }

absl::StatusOr<std::string> Decoded(std::string bytes) {
  UErrorCode error = U_ZERO_ERROR;
  const auto size = static_cast<std::int32_t>(std::min(std::ssize(bytes), kGiB));
  std::int32_t mark = 0;
  const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &error);
  if (encoding == nullptr) return bytes;
  if (size == kGiB) return InvalidArgument("text with a byte-order mark must be under 1 GiB");
  std::string text;
  return icu::UnicodeString(bytes.data() + mark, size - mark, encoding).toUTF8String(text);
}

}  // namespace

absl::StatusOr<std::string> ByteSource::ReadHeader(std::int64_t bytes) {
  constexpr std::int64_t kLongest = 100 * kMiB;
  if (bytes < 0 || bytes > kLongest)
    return InvalidArgument("it claims a header of %u bytes", bytes);
  std::string header(std::min(bytes, remaining().value_or(bytes)), '\0');
  TY_ASSIGN_OR_RETURN(const std::int64_t got, Read(BytesOf(header)));
  if (got < bytes) return InvalidArgument("it ends inside its header");
  return header;
}

absl::Status ByteSource::Skip(std::int64_t bytes) {
  std::string piece(std::min(bytes, kMiB), '\0');
  while (bytes > 0) {
    TY_ASSIGN_OR_RETURN(const std::int64_t got, Read(BytesOf(piece).first(std::min(bytes, kMiB))));
    if (got == 0) return InvalidArgument("it ends %d bytes before the array starts", bytes);
    bytes -= got;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<InputFile>> InputFile::Open(const std::string& path) {
  auto input = std::make_shared<InputFile>(
      Descriptor(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  const int file = input->file_.get();
  struct stat about = {};
  if (file < 0 || fstat(file, &about) != 0) return CannotRead();
  const std::int64_t position = lseek(file, 0, SEEK_CUR);
  std::string start(16, '\0');
  TY_ASSIGN_OR_RETURN(const std::int64_t got, input->Read(BytesOf(start)));
  input->start_ = start.substr(0, got);
  if (S_ISREG(about.st_mode) && about.st_size >= position + got)
    input->remaining_ = about.st_size - position;
  return input;
}

absl::StatusOr<std::int64_t> InputFile::Read(std::span<std::byte> to) {
  std::size_t filled = start_.copy(reinterpret_cast<char*>(to.data()), to.size());
  start_.erase(0, filled);
  while (filled < to.size()) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file_.get(), &to[filled], to.size() - filled));
    if (got < 0) return CannotRead();
    if (got == 0) break;
    filled += got;
  }
  if (remaining_)
    remaining_ = std::max<std::int64_t>(*remaining_ - static_cast<std::int64_t>(filled), 0);
  return filled;
}

absl::StatusOr<std::string> InputFile::Text() {
  std::string bytes;
  for (std::int64_t wanted = remaining_.value_or(64 * kKiB) + 1;; wanted = std::ssize(bytes)) {
    bytes.resize(bytes.size() + wanted);
    TY_ASSIGN_OR_RETURN(const std::int64_t got, Read(BytesOf(bytes).last(wanted)));
    bytes.resize(bytes.size() - wanted + got);
    if (got < wanted) return Decoded(std::move(bytes));
  }
}

absl::StatusOr<Descriptor> InputFile::Seekable() {
  if (remaining_ && lseek(file_.get(), 0, SEEK_SET) == 0) return std::move(file_);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> copy(std::tmpfile(), std::fclose);
  std::string piece(kMiB, '\0');
  for (std::size_t got = piece.size(); got == piece.size();) {
    TY_ASSIGN_OR_RETURN(got, Read(BytesOf(piece)));
    if (copy == nullptr || std::fwrite(piece.data(), 1, got, copy.get()) != got ||
        std::fflush(copy.get()) != 0) {
      return absl::ErrnoToStatus(errno, "cannot copy it to a temporary file");
    }
  }
  return Descriptor(dup(fileno(copy.get())));
}

}  // namespace tensoryard::formats
