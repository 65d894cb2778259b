#include "formats/npz.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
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

absl::StatusOr<std::uint64_t> FindKey(const Archive& archive, const std::string& key) {
  std::vector<std::string> keys;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* name = zip_get_name(archive.get(), i, 0);
    keys.emplace_back(absl::StripSuffix(name == nullptr ? "" : name, ".npy"));
  }
  if (key.empty() && keys.size() == 1) return 0;
  if (const auto found = std::ranges::find(keys, key); found != keys.end())
    return found - keys.begin();
  for (std::string& name : keys) name = Quoted(name);
  return InvalidArgument("%s; pick one of %s as FILE.npz:KEY",
                         key.empty() ? "it holds several arrays" : "it has no array " + Quoted(key),
                         absl::StrJoin(keys, ", "));
}

}  // namespace

absl::StatusOr<HostArray> ParseNpz(const HostArray& file, const std::string& key) {
  TY_ASSIGN_OR_RETURN(const Archive archive, OpenArchive(ZIP_RDONLY, [&](zip_error_t* error) {
                        return zip_source_buffer_create(file.data.get(), file.bytes().size(), 0,
                                                        error);
                      }));
  TY_ASSIGN_OR_RETURN(const std::uint64_t index, FindKey(archive, key));
  zip_stat_t info;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
      zip_fopen_index(archive.get(), index, 0), zip_fclose);
  if (entry == nullptr || zip_stat_index(archive.get(), index, 0, &info) != 0) {
    return ZipError("read", archive);
  }
  const auto size = static_cast<std::int64_t>(info.size);
  TY_ASSIGN_OR_RETURN(const HostArray npy,
                      HostArray::Allocate({.dtype = DType::kUint8, .shape = {size}}));
  // The checksum is compared only on reading past the end.
  char beyond = 0;
  if (zip_fread(entry.get(), npy.data.get(), size) != size ||
      zip_fread(entry.get(), &beyond, 1) != 0) {
    return InvalidArgument("it is damaged: %s", zip_file_strerror(entry.get()));
  }
  return ParseNpy(npy);
}

absl::Status WriteNpz(std::span<const NamedArray> arrays, const std::string& path) {
  // The archive reads these when it is closed.
  std::deque<std::string> headers;
  TY_ASSIGN_OR_RETURN(Archive archive,
                      OpenArchive(ZIP_CREATE | ZIP_TRUNCATE, [&](zip_error_t* error) {
                        return zip_source_file_create(path.c_str(), 0, ZIP_LENGTH_TO_END, error);
                      }));
  for (const auto& [name, array] : arrays) {
    TY_ASSIGN_OR_RETURN(headers.emplace_back(), NpyHeader(array.type));
    const std::array<zip_buffer_fragment_t, 2> parts = {
        {{reinterpret_cast<zip_uint8_t*>(headers.back().data()), headers.back().size()},
         {reinterpret_cast<zip_uint8_t*>(array.data.get()), array.bytes().size()}}};
    zip_source_t* source = zip_source_buffer_fragment(archive.get(), parts.data(), parts.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) != 0) {
      return ZipError("write", archive);
    }
  }
  if (zip_close(archive.get()) != 0) return ZipError("write", archive);
  // Closing has freed it.
  std::ignore = archive.release();
  return absl::OkStatus();
}

}  // namespace tensoryard::formats
