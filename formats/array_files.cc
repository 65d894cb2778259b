#include "formats/array_files.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "engine/core/blob_magic.h"
#include "engine/core/status.h"
#include "formats/csv.h"
#include "formats/files.h"
#include "formats/npy.h"

namespace tensoryard::formats {
namespace {

absl::StatusOr<HostArray> ReadFile(const std::string& path, const std::string& key) {
  TY_ASSIGN_OR_RETURN(HostArray file, ReadBytes(path));
  const std::string_view text = AsText(file.bytes());
  if (text.starts_with(kZipMagic) || path.ends_with(".npz")) return ParseNpz(file, key);
  if (text.starts_with(kNpyMagic) || path.ends_with(".npy")) return ParseNpy(file);
  if (text.starts_with(kBlobMagic) || path.ends_with(".tyz")) return file;
  if (text.find('\0') != std::string_view::npos) {
    return InvalidArgument("it is not .npy, .npz, .tyz, or CSV in UTF-8");
  }
  return ParseCsv(text);
}

absl::Status WriteFile(std::span<const NamedArray> arrays, const std::string& path) {
  TY_ASSIGN_OR_RETURN(const Format format, FormatForWriting(path));
  if (format == Format::kNpz) return WriteNpz(arrays, path);
  const HostArray& array = arrays[0].array;
  TY_RETURN_IF_ERROR(CheckWritable(format, array.type));
  if (format == Format::kBlob && !AsText(array.bytes()).starts_with(kBlobMagic)) {
    return InvalidArgument(".tyz holds only the blobs that compress makes; use .npy");
  }
  TY_ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path));
  if (format == Format::kNpy) {
    TY_ASSIGN_OR_RETURN(const std::string header, NpyHeader(array.type));
    TY_RETURN_IF_ERROR(file->Write(header));
  }
  TY_RETURN_IF_ERROR(format == Format::kCsv ? WriteCsv(array, *file)
                                            : file->Write(AsText(array.bytes())));
  return file->Commit();
}

}  // namespace

absl::StatusOr<HostArray> ReadArray(const std::string& source) {
  constexpr std::string_view kKeyed = ".npz:";
  std::error_code ignored;
  const std::size_t keyed =
      std::filesystem::exists(source, ignored) ? std::string::npos : source.find(kKeyed);
  const std::size_t colon = keyed == std::string::npos ? source.size() : keyed + kKeyed.size() - 1;
  const std::string path = source.substr(0, colon);
  absl::StatusOr<HostArray> array =
      ReadFile(path, source.substr(std::min(colon + 1, source.size())));
  if (array.ok()) return array;
  return WithContext(path == "-" ? "standard input" : Quoted(path), array.status());
}

absl::StatusOr<Format> FormatForWriting(const std::string& path) {
  if (path == "-" || absl::EndsWithIgnoreCase(path, ".npy")) return Format::kNpy;
  if (absl::EndsWithIgnoreCase(path, ".npz")) return Format::kNpz;
  if (absl::EndsWithIgnoreCase(path, ".csv")) return Format::kCsv;
  if (absl::EndsWithIgnoreCase(path, ".tyz")) return Format::kBlob;
  return InvalidArgument(
      "cannot tell a format from %s; end it in .npy, .npz, .csv or, for a blob, .tyz",
      Quoted(path));
}

absl::Status CheckWritable(Format format, const TensorType& type) {
  if (format == Format::kNpy || format == Format::kNpz) return NpyHeader(type).status();
  const bool fits = format == Format::kCsv ? type.rank() <= 2 && type.element_count() > 0
                                           : type.rank() == 1 && type.dtype == DType::kUint8;
  if (fits) return absl::OkStatus();
  return InvalidArgument("%s cannot hold %v; use .npy", format == Format::kCsv ? ".csv" : ".tyz",
                         type);
}

absl::Status WriteArrays(std::span<const NamedArray> arrays, const std::string& path) {
  const absl::Status status = WriteFile(arrays, path);
  return status.ok() ? status : WithContext(path == "-" ? "standard output" : Quoted(path), status);
}

}  // namespace tensoryard::formats
