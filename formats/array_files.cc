#include "formats/array_files.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "engine/core/blob_magic.h"
#include "engine/core/status.h"
#include "formats/foreign_files.h"
#include "formats/json.h"
#include "formats/matrix_market.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/raw.h"
#include "formats/safetensors.h"
#include "formats/scipy_sparse.h"
#include "formats/shards.h"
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

std::optional<Format> FormatOfPath(const std::string& path) {
  return FormatByExtension(
      std::filesystem::path(SplitCompression(path).inner).extension().string());
}

// Raw binary may start with any bytes, so only its name can say that it is compressed.
absl::StatusOr<std::shared_ptr<InputFile>> OpenExpanded(const std::string& path,
                                                        const ReadOptions& options) {
  TY_ASSIGN_OR_RETURN(std::shared_ptr<InputFile> file, InputFile::Open(path));
  Compression compression = CompressionByMagic(file->start());
  if (IsRaw(path, options.shape.has_value()))
    compression = SplitCompression(path).compression;
  else if (LooksLikeSafetensors(file->start()))
    compression = Compression::kNone;
  if (compression == Compression::kNone) return file;
  return InputFile::Decoding(Expanded(std::move(file), compression, options.max_expanded));
}

absl::StatusOr<InputGroup> ReadShard(const std::string& path, const ReadOptions& options) {
  TY_ASSIGN_OR_RETURN(const std::shared_ptr<InputFile> file,
                      OpenExpanded(path, {.max_expanded = options.max_expanded}));
  if (LooksLikeSafetensors(file->start())) return ReadSafetensors(file);
  return InvalidArgument("it is not .safetensors, and no other shards are read");
}

absl::StatusOr<InputGroup> ReadText(InputFile& file, const std::string& path,
                                    const ReadOptions& options) {
  const auto not_text = [](std::string_view bytes) {
    const std::string_view before = bytes.substr(0, bytes.find('\0'));
    return InvalidArgument(
        "it is no format that tensoryard knows, nor text, since line %d has a zero byte; for raw "
        "binary, pass --dtype and --shape",
        std::ranges::count(before, '\n') + 1);
  };
  // Zeros come in pairs at most in UTF-16, so a large binary file is refused unread.
  if (absl::StrContains(file.start().substr(0, 16), std::string_view("\0\0\0\0", 4)))
    return not_text(file.start());
  TY_ASSIGN_OR_RETURN(const std::string whole, file.Text());
  if (absl::StrContains(whole, '\0')) return not_text(whole);
  const std::string_view text = absl::StripLeadingAsciiWhitespace(whole);
  const std::optional<Format> named = FormatOfPath(path);
  if (named == Format::kMatrixMarket || LooksLikeMatrixMarket(text)) return ReadMatrixMarket(text);
  const bool is_bracketed =
      text.starts_with('{') ||
      (text.starts_with('[') && absl::StripTrailingAsciiWhitespace(text).ends_with(']'));
  if (named != Format::kJson && !is_bracketed) return GroupOfOne(ReadTable(whole, options));
  TY_ASSIGN_OR_RETURN(const Json document, ParseJsonWithNonFinite(whole));
  if (!IsShardIndex(document)) return ReadJson(document, options);
  return ReadShards(document, path,
                    [&](const std::string& shard) { return ReadShard(shard, options); });
}

absl::StatusOr<InputGroup> ReadFile(const KeyedPath& source, const ReadOptions& options) {
  TY_RETURN_IF_ERROR(CheckNotFolder(source));
  TY_ASSIGN_OR_RETURN(const std::shared_ptr<InputFile> file, OpenExpanded(source.path, options));
  const std::string_view start = file->start();
  const bool is_zip = start.starts_with("PK\x03\x04");
  // PyTorch calls its archives .bin too, and with no dtype given they cannot be meant as raw.
  if (IsRaw(source.path, options.shape.has_value()) && (options.dtype || !is_zip))
    return GroupOfOne(ReadRaw(file, options));
  const std::optional<Format> named = FormatOfPath(source.path);
  if (start.starts_with(kNpyMagic)) return GroupOfOne(ReadNpy(file));
  if (start.starts_with(kBlobMagic)) return GroupOfOne(ReadRaw(file, {.dtype = DType::kUint8}));
  if (is_zip) return ReadNpz(*file, source);
  if (LooksLikeSafetensors(start)) return ReadSafetensors(file);
  TY_RETURN_IF_ERROR(CheckNotForeign(source, start));
  if (CompressionByMagic(start) != Compression::kNone)
    return InvalidArgument("it is compressed twice; undo one of the two first");
  // The format that it is named for can say best what is wrong with it.
  if (named == Format::kNpz) return ReadNpz(*file, source);
  if (named == Format::kSafetensors) return ReadSafetensors(file);
  if (named == Format::kNpy) return GroupOfOne(ReadNpy(file));
  if (named == Format::kBlob) return GroupOfOne(ReadRaw(file, {.dtype = DType::kUint8}));
  return ReadText(*file, source.path, options);
}

// Both the path and the key may have colons of their own.
KeyedPath SplitKey(const std::string& source) {
  std::error_code ignored;
  if (std::filesystem::exists(source, ignored)) return {source, ""};
  for (std::size_t colon = source.find(':'); colon != std::string::npos;
       colon = source.find(':', colon + 1)) {
    const std::string path = source.substr(0, colon);
    const std::optional<Format> format = FormatOfPath(path);
    if (path == "-" || format == Format::kNpz || format == Format::kSafetensors ||
        format == Format::kJson || std::filesystem::exists(path, ignored)) {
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

absl::Status WriteContents(std::span<const OutputArray> arrays, const Destination& to,
                           OutputFile& file) {
  switch (to.format) {
    case Format::kNpz: return WriteNpz(arrays, to.metadata, to.deflate, file);
    case Format::kSafetensors: return WriteSafetensors(arrays, to.metadata, file);
    case Format::kMatrixMarket: return WriteMatrixMarket(arrays[0], file);
    case Format::kJson: return WriteJson(arrays[0], file);
    case Format::kCsv: return WriteTable(arrays[0], ',', file);
    case Format::kTsv: return WriteTable(arrays[0], '\t', file);
    case Format::kSpaced: return WriteTable(arrays[0], ' ', file);
    default: return WriteBinary(arrays[0], to.format, file);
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
  if (to.format == Format::kNpz && to.path != "-" && to.compression == Compression::kNone)
    return WriteNpz(arrays, to.metadata, to.deflate, to.path);
  TY_ASSIGN_OR_RETURN(const auto file, OutputFile::Create(to.path, to.compression));
  TY_RETURN_IF_ERROR(WriteContents(arrays, to, *file));
  return file->Commit();
}

absl::Status WriteSparseFile(const OutputArray& packed, const SparseLayout& layout,
                             const Destination& to) {
  if (!to.holds_sparse())
    return InvalidArgument("this format cannot take a sparse matrix; use .mtx or .npz");
  if (to.format == Format::kNpz && IsNarrowFloat(layout.dtype))
    return InvalidArgument("SciPy has no sparse %v; convert it with --dtype float32", layout.dtype);
  TY_ASSIGN_OR_RETURN(SparseEntries matrix, SparseEntries::OfPacked(packed, layout));
  matrix.SortByRows();
  if (to.format == Format::kNpz) return WriteFile(ScipySparseArrays(matrix), to);
  TY_ASSIGN_OR_RETURN(const auto file, OutputFile::Create(to.path, to.compression));
  TY_RETURN_IF_ERROR(WriteMatrixMarket(matrix, *file));
  return file->Commit();
}

}  // namespace

std::optional<Format> FormatByExtension(std::string_view path) {
  path = SplitCompression(path).inner;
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
  const std::optional<Format> named = FormatByExtension(SplitKey(source).path);
  return named ? named == Format::kRaw : has_shape;
}

absl::StatusOr<InputGroup> ReadGroup(const std::string& source, const ReadOptions& options) {
  const KeyedPath keyed = SplitKey(source);
  const std::string label = keyed.path == "-" ? "standard input" : Quoted(keyed.path);
  absl::StatusOr<InputGroup> found = ReadFile(keyed, options);
  if (!found.ok()) return WithContext(label, found.status());
  if (found->members.empty()) return InvalidArgument("%s: it holds no arrays", label);
  const bool names_keys = keyed.key.empty() && found->members.size() > 1;
  InputGroup group = Labelled(*std::move(found), label, names_keys);
  if (keyed.key.empty()) return group;
  return GroupOfOne(PickArray(group, keyed.key));
}

absl::Status WriteArrays(std::span<const OutputArray> arrays, const Destination& destination) {
  const std::optional<SparseLayout> sparse =
      arrays.size() == 1 && !destination.keeps_names ? arrays[0].sparse : std::nullopt;
  absl::Status status =
      sparse ? WriteSparseFile(arrays[0], *sparse, destination) : WriteFile(arrays, destination);
  if (status.ok()) return status;
  return WithContext(destination.path == "-" ? "standard output" : Quoted(destination.path),
                     status);
}

}  // namespace tensoryard::formats
