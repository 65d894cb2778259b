#include "formats/npz.h"

#include <sys/socket.h>
#include <zip.h>

#include <array>
#include <cerrno>
#include <future>
#include <list>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "engine/core/status.h"
#include "formats/npy.h"

namespace tensoryard::formats {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

absl::Status ZipError(std::string_view doing, const Archive& archive) {
  return InvalidArgument("cannot %s it: %s", doing, zip_strerror(archive.get()));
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
  ZipEntry(Archive archive, zip_file_t* entry)
      : archive_(std::move(archive)), entry_(entry, zip_fclose) {}

  absl::StatusOr<std::int64_t> Read(std::span<std::byte> to) override {
    const zip_int64_t got = zip_fread(entry_.get(), to.data(), to.size());
    if (got >= 0 && zip_error_code_zip(zip_file_get_error(entry_.get())) == ZIP_ER_OK) return got;
    return InvalidArgument("it is damaged: %s", zip_file_strerror(entry_.get()));
  }
  std::optional<std::int64_t> remaining() const override { return std::nullopt; }

 private:
  const Archive archive_;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry_;
};

// libzip pulls the bytes that an array pushes, so a thread sends them through a socket.
class EntryFeed {
 public:
  explicit EntryFeed(const OutputArray& array) : array_(array), header_(NpyHeader(array.type)) {}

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

}  // namespace

absl::StatusOr<InputArray> ReadNpz(InputFile& file, const std::string& key) {
  TY_ASSIGN_OR_RETURN(const Descriptor seekable, file.Seekable());
  TY_ASSIGN_OR_RETURN(Archive archive, OpenArchive(ZIP_RDONLY, [&](zip_error_t* error) {
                        return zip_source_filep_create(fdopen(dup(seekable.get()), "r"), 0,
                                                       ZIP_LENGTH_TO_END, error);
                      }));
  if (zip_name_locate(archive.get(), "[Content_Types].xml", 0) >= 0 ||
      zip_name_locate(archive.get(), "mimetype", 0) >= 0) {
    return InvalidArgument("it is a spreadsheet or a document; save it as CSV");
  }
  if (zip_name_locate(archive.get(), "data.pkl", ZIP_FL_NODIR) >= 0) {
    return InvalidArgument(
        "it holds pickled tensors, which are never loaded; save them as .safetensors");
  }
  std::vector<std::string> keys;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* name = zip_get_name(archive.get(), i, 0);
    keys.emplace_back(absl::StripSuffix(name == nullptr ? "" : name, ".npy"));
  }
  TY_ASSIGN_OR_RETURN(const std::size_t index, PickArray(keys, key));
  zip_file_t* entry = zip_fopen_index(archive.get(), index, 0);
  if (entry == nullptr) return ZipError("read", archive);
  return ReadNpy(std::make_shared<ZipEntry>(std::move(archive), entry));
}

absl::Status WriteNpz(std::span<const OutputArray> arrays, const std::string& path, bool deflate) {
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
      return ZipError("write", archive);
    }
  }
  if (zip_close(archive.get()) == 0) {
    // Closing has freed it.
    std::ignore = archive.release();
    return absl::OkStatus();
  }
  for (EntryFeed& feed : feeds) {
    if (absl::Status sent = feed.Finish(); !sent.ok() && !absl::IsAborted(sent)) return sent;
  }
  return ZipError("write", archive);
}

}  // namespace tensoryard::formats
