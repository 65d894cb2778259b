#include "formats/foreign_files.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

// A format that Python reads. In `array`, FILE and KEY stand for string literals.
struct PythonFormat {
  std::string_view name;
  std::string_view module;
  std::string_view array;
  // What stands for `array` when no key was given, if that can mean something.
  std::string_view whole;
};

constexpr PythonFormat kHdf5 = {"HDF5", "h5py", "h5py.File(FILE)[KEY]"};
constexpr PythonFormat kNetCdf = {"NetCDF", "xarray", "xarray.open_dataset(FILE)[KEY]"};
constexpr PythonFormat kMat = {"a MAT-file", "scipy.io", "scipy.io.loadmat(FILE)[KEY]"};
// MATLAB stores its columns as HDF5's rows.
constexpr PythonFormat kMat73 = {"a MAT-file of version 7.3", "h5py", "h5py.File(FILE)[KEY][()].T"};
constexpr PythonFormat kZarr = {"Zarr", "zarr", R"(zarr.open(FILE, mode="r")[KEY])",
                                R"(zarr.open(FILE, mode="r"))"};
constexpr PythonFormat kZippedZarr = {"Zarr", "zarr",
                                      R"(zarr.open(zarr.storage.ZipStore(FILE), mode="r")[KEY])",
                                      R"(zarr.open(zarr.storage.ZipStore(FILE), mode="r"))"};
constexpr PythonFormat kParquet = {"Parquet", "pandas", "pandas.read_parquet(FILE)[KEY]",
                                   R"(pandas.read_parquet(FILE).select_dtypes("number"))"};
constexpr PythonFormat kArrow = {"Arrow", "pandas", "pandas.read_feather(FILE)[KEY]",
                                 R"(pandas.read_feather(FILE).select_dtypes("number"))"};

constexpr std::string_view kSpreadsheetAdvice = "it is a spreadsheet or a document; save it as CSV";
constexpr std::string_view kPickleAdvice = "it holds pickled objects, which are never loaded";
constexpr std::array<std::string_view, 3> kZarrMarks = {"zarr.json", ".zarray", ".zgroup"};

// The other formats, by how they start.
constexpr auto kAdviceByMagic = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"\xfd\x37zXZ", "it is compressed with xz; pipe it through xzcat, and give - as the file"},
     {"BZh91AY", "it is compressed with bzip2; pipe it through bzcat, and give - as the file"},
     {"\x04\x22\x4d\x18",
      "it is compressed with LZ4; pipe it through lz4cat, and give - as the file"},
     {"\xd0\xcf\x11\xe0", kSpreadsheetAdvice},
     {"version https://git-lfs", "it is only a pointer to the file; fetch that with git lfs pull"},
     {"\x80\x02", kPickleAdvice},
     {"\x80\x03", kPickleAdvice},
     {"\x80\x04\x95", kPickleAdvice},
     {"\x80\x05\x95", kPickleAdvice}});

std::string PythonLiteral(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

absl::Status LoadItInPython(const PythonFormat& format, const KeyedPath& source) {
  const bool is_whole = source.key.empty() && !format.whole.empty();
  const std::string key = PythonLiteral(source.key.empty() ? "NAME" : source.key);
  const std::string array = absl::StrReplaceAll(
      is_whole ? format.whole : format.array, {{"FILE", PythonLiteral(source.path)}, {"KEY", key}});
  return InvalidArgument(
      "it is %s, which the CLI does not read; this line of Python stores it on the server:\n"
      "  import %s, tensoryard as ty; ty.connect().store(%s, %s)",
      format.name, format.module, key, array);
}

std::string LowerExtension(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

const PythonFormat* PythonFormatOf(const std::string& path, std::string_view start) {
  const std::string extension = LowerExtension(path);
  if (start.starts_with("MATLAB 7.3 MAT-file")) return &kMat73;
  // Version 4 has no signature, and Octave writes text under the same extension.
  if (start.starts_with("MATLAB 5.0 MAT-file") ||
      (extension == ".mat" && start.substr(0, 4).find('\0') != std::string_view::npos)) {
    return &kMat;
  }
  // HDF5 may follow a block of the user's, and NetCDF 4 is HDF5 under another extension.
  if (start.starts_with("\x89HDF") || start.find("\x89HDF\r\n") == 512)
    return extension.starts_with(".nc") || extension == ".cdf" ? &kNetCdf : &kHdf5;
  if (start.starts_with("CDF\x01") || start.starts_with("CDF\x02") || start.starts_with("CDF\x05"))
    return &kNetCdf;
  // A table's first column could be called PAR1, but no control character would follow.
  if (start.starts_with("PAR1") && (start.starts_with("PAR1\x15") || extension == ".parquet"))
    return &kParquet;
  return start.starts_with(std::string_view("ARROW1\0", 7)) ? &kArrow : nullptr;
}

}  // namespace

absl::Status CheckNotForeign(const KeyedPath& source, std::string_view start) {
  if (const PythonFormat* format = PythonFormatOf(source.path, start))
    return LoadItInPython(*format, source);
  for (const auto& [magic, advice] : kAdviceByMagic) {
    if (start.starts_with(magic)) return absl::InvalidArgumentError(advice);
  }
  constexpr std::size_t kTarMagicAt = 257;
  if (start.size() > kTarMagicAt && start[kTarMagicAt - 1] == '\0' &&
      start.substr(kTarMagicAt).starts_with("ustar")) {
    return InvalidArgument(
        "it is a tar archive; pipe one of its files through tar -xOf, and give - as the file");
  }
  return absl::OkStatus();
}

absl::Status CheckNotFolder(const KeyedPath& source) {
  const std::filesystem::path folder = source.path;
  std::error_code ignored;
  if (source.path == "-" || !is_directory(folder, ignored)) return absl::OkStatus();
  const auto holds = [&](std::string_view name) { return exists(folder / name, ignored); };
  if (std::ranges::any_of(kZarrMarks, holds)) return LoadItInPython(kZarr, source);
  if (LowerExtension(source.path) == ".parquet") return LoadItInPython(kParquet, source);
  for (const std::string_view name : {"model.safetensors.index.json", "model.safetensors"}) {
    if (holds(name))
      return InvalidArgument("it is a model's folder; give %s", Quoted((folder / name).string()));
  }
  return absl::ErrnoToStatus(EISDIR, "cannot read it");
}

absl::Status CheckNotForeignEntry(const KeyedPath& source, std::string_view entry) {
  if (entry == "[Content_Types].xml" || entry == "mimetype")
    return absl::InvalidArgumentError(kSpreadsheetAdvice);
  if (std::ranges::count(kZarrMarks, entry) > 0) return LoadItInPython(kZippedZarr, source);
  if (entry != "data.pkl" && !entry.ends_with("/data.pkl")) return absl::OkStatus();
  return InvalidArgument(
      "it holds pickled tensors, which are never loaded; save them as .safetensors");
}

}  // namespace tensoryard::formats
