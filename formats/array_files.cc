#include "formats/array_files.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "engine/core/blob_magic.h"
#include "engine/core/status.h"
#include "formats/json.h"
#include "formats/matrix_market.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/raw.h"
#include "formats/safetensors.h"
#include "formats/table.h"

namespace tensoryard::formats {
namespace {

constexpr std::array<std::pair<std::string_view, Format>, 11> kExtensions = {
    {{"npy", Format::kNpy},
     {"npz", Format::kNpz},
     {"safetensors", Format::kSafetensors},
     {"mtx", Format::kMatrixMarket},
     {"json", Format::kJson},
     {"bin", Format::kRaw},
     {"raw", Format::kRaw},
     {"tyz", Format::kBlob},
     {"csv", Format::kCsv},
     {"tsv", Format::kTsv},
     {"txt", Format::kSpaced}}};

// Files that people try, by how they start, and what to do instead.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kForeign = {
    {{"\x1f\x8b", "it is compressed; pipe it through zcat, and give - as the file"},
     {"\x28\xb5\x2f\xfd", "it is compressed; pipe it through zstdcat, and give - as the file"},
     {"\xd0\xcf\x11\xe0", "it is a spreadsheet or a document; save it as CSV"},
     {"MATLAB 5.0", "it is a MAT-file; save it with writematrix"},
     {"MATLAB 7.3", "it is a MAT-file; save it with writematrix"},
     {"\x89HDF", "it is HDF5; save the dataset as .npy"},
     {"PAR1", "it is Parquet; save it as CSV or .npy"},
     {"\x80\x04\x95", "it holds pickled objects, which are never loaded"},
     {"\x80\x05\x95", "it holds pickled objects, which are never loaded"}}};

absl::StatusOr<InputArray> ReadText(InputFile& file, std::optional<Format> named,
                                    const std::string& key, const ReadOptions& options) {
  absl::Status unknown = InvalidArgument(
      "it is no format that tensoryard knows; for raw binary, pass --dtype and --shape");
  // Zeros come in pairs at most in UTF-16, so a large binary file is refused unread.
  if (absl::StrContains(file.start(), std::string_view("\0\0\0\0", 4))) return unknown;
  TY_ASSIGN_OR_RETURN(const std::string whole, file.Text());
  if (absl::StrContains(whole, '\0')) return unknown;
  const std::string_view text = absl::StripLeadingAsciiWhitespace(whole);
  if (named == Format::kMatrixMarket || LooksLikeMatrixMarket(text)) return ReadMatrixMarket(text);
  const bool is_bracketed =
      text.starts_with('{') ||
      (text.starts_with('[') && absl::StripTrailingAsciiWhitespace(text).ends_with(']'));
  if (named == Format::kJson || is_bracketed) return ReadJson(whole, key, options);
  return ReadTable(whole, options);
}

absl::StatusOr<InputArray> ReadFile(const std::string& path, const std::string& key,
                                    const ReadOptions& options) {
  TY_ASSIGN_OR_RETURN(const std::shared_ptr<InputFile> file, InputFile::Open(path));
  if (IsRaw(path, options.shape.has_value())) return ReadRaw(file, options);
  const std::string_view start = file->start();
  if (start.starts_with(kNpyMagic)) return ReadNpy(file);
  if (start.starts_with(kBlobMagic)) return ReadRaw(file, {.dtype = DType::kUint8});
  const std::optional<Format> named =
      FormatByExtension(std::filesystem::path(path).extension().string());
  if (start.starts_with("PK\x03\x04") || named == Format::kNpz) return ReadNpz(*file, key);
  if (LooksLikeSafetensors(start) || named == Format::kSafetensors)
    return ReadSafetensors(file, key);
  for (const auto& [magic, advice] : kForeign) {
    if (start.starts_with(magic)) return absl::InvalidArgumentError(advice);
  }
  if (named == Format::kNpy) return ReadNpy(file);
  if (named == Format::kBlob) return ReadRaw(file, {.dtype = DType::kUint8});
  return ReadText(*file, named, key, options);
}

// A path and a key. Either may have colons of its own.
std::pair<std::string, std::string> SplitKey(const std::string& source) {
  std::error_code ignored;
  if (std::filesystem::exists(source, ignored)) return {source, ""};
  for (std::size_t colon = source.find(':'); colon != std::string::npos;
       colon = source.find(':', colon + 1)) {
    const std::string path = source.substr(0, colon);
    const std::optional<Format> format = FormatByExtension(path);
    if (path == "-" || format == Format::kNpz || format == Format::kSafetensors ||
        format == Format::kJson) {
      return {path, source.substr(colon + 1)};
    }
  }
  return {source, ""};
}

bool Holds(Format format, const TensorType& type) {
  const bool is_table = type.rank() <= 2 && type.element_count() > 0;
  switch (format) {
    case Format::kNpy:
    case Format::kNpz: return NumpyHas(type.dtype);
    case Format::kSafetensors: return SafetensorsHas(type.dtype);
    case Format::kMatrixMarket: return type.rank() <= 2 && type.dtype != DType::kBool;
    case Format::kJson: return !IsComplex(type.dtype) && type.element_count() > 0;
    case Format::kRaw: return true;
    case Format::kBlob: return type.rank() == 1 && type.dtype == DType::kUint8;
    default: return is_table;
  }
}

absl::Status WriteBinary(const OutputArray& array, Format format, OutputFile& file) {
  if (format == Format::kNpy) TY_RETURN_IF_ERROR(file.Write(NpyHeader(array.type)));
  std::string start;
  TY_RETURN_IF_ERROR(array.send(
      [&](std::span<const std::byte> piece) {
        start += AsText(piece).substr(0, kBlobMagic.size() - start.size());
        return file.Write(AsText(piece));
      },
      false));
  if (format != Format::kBlob || start == kBlobMagic) return absl::OkStatus();
  return InvalidArgument(".tyz holds only the blobs that compress makes; use .npy");
}

absl::Status WriteContents(std::span<const OutputArray> arrays, Format format, OutputFile& file) {
  switch (format) {
    case Format::kSafetensors: return WriteSafetensors(arrays, file);
    case Format::kMatrixMarket: return WriteMatrixMarket(arrays[0], file);
    case Format::kJson: return WriteJson(arrays[0], file);
    case Format::kCsv: return WriteTable(arrays[0], ',', file);
    case Format::kTsv: return WriteTable(arrays[0], '\t', file);
    case Format::kSpaced: return WriteTable(arrays[0], ' ', file);
    default: return WriteBinary(arrays[0], format, file);
  }
}

absl::Status WriteFile(std::span<const OutputArray> arrays, const Destination& to) {
  for (const OutputArray& array : arrays) {
    if (Holds(to.format, array.type)) continue;
    const char* instead = !NumpyHas(array.type.dtype) ? "safetensors"
                          : arrays.size() > 1         ? "npz"
                                                      : "npy";
    return InvalidArgument(
        ".%s cannot hold %v; use .%s",
        std::ranges::find(kExtensions, to.format, &decltype(kExtensions)::value_type::second)
            ->first,
        array.type, instead);
  }
  if (to.format == Format::kNpz) {
    if (to.path == "-")
      return InvalidArgument(".npz needs a file; a pipe takes --format safetensors");
    return WriteNpz(arrays, to.path, to.deflate);
  }
  TY_ASSIGN_OR_RETURN(const auto file, OutputFile::Create(to.path));
  TY_RETURN_IF_ERROR(WriteContents(arrays, to.format, *file));
  return file->Commit();
}

}  // namespace

std::optional<Format> FormatByExtension(std::string_view path) {
  const std::string_view extension = path.substr(path.rfind('.') + 1);
  for (const auto& [known, format] : kExtensions) {
    if (absl::EqualsIgnoreCase(extension, known)) return format;
  }
  return std::nullopt;
}

std::vector<std::string> Extensions() {
  std::vector<std::string> extensions(kExtensions.size());
  std::ranges::transform(kExtensions, extensions.begin(),
                         [](auto each) { return std::string(each.first); });
  return extensions;
}

bool IsRaw(const std::string& source, bool has_shape) {
  const std::optional<Format> named = FormatByExtension(SplitKey(source).first);
  return named ? named == Format::kRaw : has_shape;
}

absl::StatusOr<InputArray> ReadArray(const std::string& source, const ReadOptions& options) {
  const auto [path, key] = SplitKey(source);
  const std::string label = path == "-" ? "standard input" : Quoted(path);
  absl::StatusOr<InputArray> array = ReadFile(path, key, options);
  if (!array.ok()) return WithContext(label, array.status());
  for (std::string& note : array->notes) note = absl::StrCat(label, ": ", note);
  array->fill = [label, fill = std::move(array->fill)](std::int64_t offset,
                                                       std::span<std::byte> to) {
    const absl::Status status = fill(offset, to);
    return status.ok() ? status : WithContext(label, status);
  };
  return array;
}

absl::Status WriteArrays(std::span<const OutputArray> arrays, const Destination& destination) {
  absl::Status status = WriteFile(arrays, destination);
  if (status.ok()) return status;
  return WithContext(destination.path == "-" ? "standard output" : Quoted(destination.path),
                     status);
}

}  // namespace tensoryard::formats
