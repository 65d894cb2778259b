#include "formats/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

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

absl::StatusOr<std::shared_ptr<InputFile>> InputFile::Open(const std::string& path) {
  return Open(
      Descriptor(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

absl::StatusOr<std::shared_ptr<InputFile>> InputFile::Open(Descriptor file) {
  struct stat about = {};
  if (!file.valid() || fstat(file.get(), &about) != 0) return CannotRead();
  const std::int64_t position = lseek(file.get(), 0, SEEK_CUR);
  auto input = std::make_shared<InputFile>(std::move(file), nullptr);
  TY_RETURN_IF_ERROR(input->Peek());
  if (S_ISREG(about.st_mode) && about.st_size >= position + std::ssize(input->start_))
    input->remaining_ = about.st_size - position;
  return input;
}

absl::StatusOr<std::shared_ptr<InputFile>> InputFile::Decoding(
    std::shared_ptr<ByteSource> decoder) {
  auto input = std::make_shared<InputFile>(Descriptor(), std::move(decoder));
  TY_RETURN_IF_ERROR(input->Peek());
  return input;
}

absl::Status InputFile::Peek() {
  start_.resize(kKiB);
  TY_ASSIGN_OR_RETURN(const std::int64_t got, ReadPastStart(BytesOf(start_)));
  start_.resize(got);
  return absl::OkStatus();
}

absl::StatusOr<std::int64_t> InputFile::ReadPastStart(std::span<std::byte> to) {
  if (decoder_ != nullptr) return decoder_->Read(to);
  std::size_t filled = 0;
  while (filled < to.size() && !has_ended_) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file_.get(), &to[filled], to.size() - filled));
    if (got < 0) return CannotRead();
    has_ended_ = got == 0;
    filled += got;
  }
  return filled;
}

absl::StatusOr<std::int64_t> InputFile::Read(std::span<std::byte> to) {
  const std::size_t early = start_.copy(reinterpret_cast<char*>(to.data()), to.size());
  start_.erase(0, early);
  TY_ASSIGN_OR_RETURN(const std::int64_t later, ReadPastStart(to.subspan(early)));
  const std::int64_t filled = static_cast<std::int64_t>(early) + later;
  if (remaining_) remaining_ = std::max<std::int64_t>(*remaining_ - filled, 0);
  return filled;
}

absl::Status InputFile::Skip(std::int64_t bytes) {
  if (!remaining_ || bytes > *remaining_ || bytes <= std::ssize(start_))
    return ByteSource::Skip(bytes);
  if (lseek(file_.get(), bytes - std::ssize(start_), SEEK_CUR) < 0) return CannotRead();
  start_.clear();
  *remaining_ -= bytes;
  return absl::OkStatus();
}

absl::Status InputFile::VerifyRest() {
  if (decoder_ == nullptr) return absl::OkStatus();
  std::string piece(64 * kKiB, '\0');
  for (std::int64_t got = 1; got > 0;) {
    TY_ASSIGN_OR_RETURN(got, Read(BytesOf(piece)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> InputFile::Text() {
  std::string bytes;
  for (std::int64_t wanted = remaining_.value_or(64 * kKiB) + 1;;
       wanted = std::min(std::ssize(bytes), 16 * kMiB)) {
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
  if (std::fseek(copy.get(), 0, SEEK_SET) != 0) return CannotRead();
  return Descriptor(dup(fileno(copy.get())));
}

}  // namespace tensoryard::formats
