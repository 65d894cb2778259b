#include "formats/npz.h"

#include <sys/socket.h>
#include <zip.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <limits>
#include <list>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "engine/core/byte_units.h"
#include "engine/core/status.h"
#include "formats/npy.h"
#include "formats/scipy_sparse.h"

namespace tensoryard::formats {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

absl::Status ZipError(std::string_view doing, zip_t* archive) {
  return InvalidArgument("cannot %s it: %s", doing, zip_strerror(archive));
}

// `open(error)` gives the source.
template <typename Open>
absl::StatusOr<Archive> OpenArchive(int flags, Open open) {
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup finish = [&] { zip_error_fini(&error); };
  zip_source_t* source = open(&error);
  zip_t* archive = source == nullptr ? nullptr : zip_open_from_source(source, flags, &error);
  if (archive != nullptr) return Archive(archive, zip_discard);
  zip_source_free(source);
  return InvalidArgument("cannot open it as .npz: %s", zip_error_strerror(&error));
}

class ZipEntry final : public ByteSource {
 public:
  ZipEntry(std::shared_ptr<zip_t> archive, zip_file_t* entry)
      : archive_(std::move(archive)), entry_(entry, zip_fclose) {}

  absl::StatusOr<std::int64_t> Read(std::span<std::byte> to) override {
    const zip_int64_t got = zip_fread(entry_.get(), to.data(), to.size());
    if (got >= 0 && zip_error_code_zip(zip_file_get_error(entry_.get())) == ZIP_ER_OK) return got;
    return InvalidArgument("it is damaged: %s", zip_file_strerror(entry_.get()));
  }
  std::optional<std::int64_t> remaining() const override { return std::nullopt; }

 private:
  const std::shared_ptr<zip_t> archive_;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry_;
};

// libzip pulls the bytes that an array pushes, so a thread sends them through a socket.
class EntryFeed {
 public:
  explicit EntryFeed(const OutputArray& array)
      : array_(array),
        header_(array.is_text ? NpyTextHeader(array.type.byte_size()) : NpyHeader(array.type)) {}

  static zip_int64_t Answer(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& feed = *static_cast<EntryFeed*>(self);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_OPEN: return feed.Start() ? 0 : -1;
      case ZIP_SOURCE_READ: return feed.Read(data, length);
      case ZIP_SOURCE_STAT: {
        auto* about = static_cast<zip_stat_t*>(data);
        about->size = feed.header_.size() + feed.array_.type.byte_size();
        about->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      }
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&kFailure, data, length);
      default: return 0;
    }
  }

  absl::Status Finish() {
    from_ = Descriptor();
    if (sending_.valid()) outcome_ = sending_.get();
    return outcome_;
  }

 private:
  static constexpr zip_error_t kFailure = {.zip_err = ZIP_ER_READ, .sys_err = EIO, .str = nullptr};

  // The end of the bytes is an error unless all of them were sent.
  zip_int64_t Read(void* data, zip_uint64_t length) {
    const ssize_t got = from_.valid() ? TEMP_FAILURE_RETRY(read(from_.get(), data, length)) : 0;
    return got != 0 || Finish().ok() ? got : -1;
  }

  bool Start() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return false;
    from_ = Descriptor(ends[0]);
    sending_ = std::async(std::launch::async, [this, end = ends[1]] {
      const Descriptor to(end);
      const auto pass_on = [&](std::span<const std::byte> piece) {
        for (ssize_t sent = 0; !piece.empty(); piece = piece.subspan(sent)) {
          sent = TEMP_FAILURE_RETRY(send(to.get(), piece.data(), piece.size(), MSG_NOSIGNAL));
          if (sent < 0) return absl::AbortedError("the archive stopped reading");
        }
        return absl::OkStatus();
      };
      TY_RETURN_IF_ERROR(pass_on(std::as_bytes(std::span(header_))));
      return array_.send(pass_on, /*column_major=*/false);
    });
    return true;
  }

  const OutputArray& array_;
  const std::string header_;
  absl::Status outcome_;
  std::future<absl::Status> sending_;
  Descriptor from_;  // Closed before the sender is waited for.
};

absl::StatusOr<InputArray> OpenZipped(const std::shared_ptr<zip_t>& archive, zip_int64_t index) {
  zip_file_t* entry = zip_fopen_index(archive.get(), index, 0);
  if (entry == nullptr) return ZipError("read", archive.get());
  return ReadNpy(std::make_shared<ZipEntry>(archive, entry));
}

absl::StatusOr<TensorType> TypeOfZipped(const std::shared_ptr<zip_t>& archive, zip_int64_t index) {
  TY_ASSIGN_OR_RETURN(InputArray array, OpenZipped(archive, index));
  return std::move(array.type);
}

// The name that scipy.sparse.save_npz gave the matrix's format, or nothing for any other archive.
std::string SparseFormatOf(const std::shared_ptr<zip_t>& archive) {
  for (const char* name : {"data.npy", "shape.npy"}) {
    if (zip_name_locate(archive.get(), name, 0) < 0) return "";
  }
  zip_file_t* entry = zip_fopen(archive.get(), "format.npy", 0);
  if (entry == nullptr) return "";
  std::string file(256, '\0');
  file.resize(ZipEntry(archive, entry).Read(BytesOf(file)).value_or(0));
  return TextInNpy(file);
}

absl::Status SetMetadata(zip_t* archive, const Metadata& metadata) {
  if (metadata.empty()) return absl::OkStatus();
  const std::string comment = MetadataAsJson(metadata);
  if (comment.size() > std::numeric_limits<zip_uint16_t>::max()) {
    return InvalidArgument(
        ".npz holds under 64 KiB of metadata, and there is %s; --no-metadata leaves it out",
        FormatBytes(std::ssize(comment)));
  }
  if (zip_set_archive_comment(archive, comment.data(), comment.size()) == 0)
    return absl::OkStatus();
  return ZipError("write", archive);
}

}  // namespace

absl::StatusOr<InputGroup> ReadNpz(InputFile& file, const KeyedPath& source) {
  TY_ASSIGN_OR_RETURN(const Descriptor seekable, file.Seekable());
  TY_ASSIGN_OR_RETURN(const std::shared_ptr<zip_t> archive,
                      OpenArchive(ZIP_RDONLY, [&](zip_error_t* error) {
                        return zip_source_filep_create(fdopen(dup(seekable.get()), "r"), 0,
                                                       ZIP_LENGTH_TO_END, error);
                      }));
  InputGroup group;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* found = zip_get_name(archive.get(), i, 0);
    const std::string_view name = found == nullptr ? "" : found;
    TY_RETURN_IF_ERROR(CheckNotForeignEntry(source, name));
    if (name.ends_with('/')) continue;
    group.members.push_back({.key = std::string(absl::StripSuffix(name, ".npy")),
                             .type = std::bind_front(TypeOfZipped, archive, i),
                             .open = std::bind_front(OpenZipped, archive, i)});
  }
  if (const std::string format = SparseFormatOf(archive); !format.empty() && source.key.empty()) {
    TY_ASSIGN_OR_RETURN(group, GroupOfSparse(ReadScipySparse(group, format)));
    group.prefers_sparse = true;
  }
  if (const char* comment = zip_get_archive_comment(archive.get(), nullptr, ZIP_FL_ENC_RAW))
    group.metadata = MetadataFromJson(comment);
  return group;
}

absl::Status WriteNpz(std::span<const OutputArray> arrays, const Metadata& metadata, bool deflate,
                      const std::string& path) {
  // The archive reads these when it is closed.
  std::list<EntryFeed> feeds;
  TY_ASSIGN_OR_RETURN(Archive archive,
                      OpenArchive(ZIP_CREATE | ZIP_TRUNCATE, [&](zip_error_t* error) {
                        return zip_source_file_create(path.c_str(), 0, ZIP_LENGTH_TO_END, error);
                      }));
  for (const OutputArray& array : arrays) {
    zip_source_t* source =
        zip_source_function(archive.get(), EntryFeed::Answer, &feeds.emplace_back(array));
    const zip_int64_t index = zip_file_add(archive.get(), (array.name + ".npy").c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive.get(), index,
                                              deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 6) != 0) {
      return ZipError("write", archive.get());
    }
  }
  TY_RETURN_IF_ERROR(SetMetadata(archive.get(), metadata));
  if (zip_close(archive.get()) == 0) {
    // Closing has freed it.
    std::ignore = archive.release();
    return absl::OkStatus();
  }
  for (EntryFeed& feed : feeds) {
    if (absl::Status sent = feed.Finish(); !sent.ok() && !absl::IsAborted(sent)) return sent;
  }
  return ZipError("write", archive.get());
}

absl::Status WriteNpz(std::span<const OutputArray> arrays, const Metadata& metadata, bool deflate,
                      OutputFile& file) {
  std::error_code ignored;
  std::string folder = std::filesystem::temp_directory_path(ignored) / "tensoryard-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    return absl::ErrnoToStatus(errno, "cannot make a temporary folder for it");
  absl::Cleanup remove = [&] { std::filesystem::remove_all(folder, ignored); };
  const std::string path = folder + "/arrays.npz";
  TY_RETURN_IF_ERROR(WriteNpz(arrays, metadata, deflate, path));
  TY_ASSIGN_OR_RETURN(const std::shared_ptr<InputFile> draft, InputFile::Open(path));
  // The open file lasts without its name, and then not even a signal can leave it behind.
  std::move(remove).Invoke();
  std::string piece(kMiB, '\0');
  for (std::int64_t got = kMiB; got == kMiB;) {
    TY_ASSIGN_OR_RETURN(got, draft->Read(BytesOf(piece)));
    TY_RETURN_IF_ERROR(file.Write(std::string_view(piece).substr(0, got)));
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::formats
