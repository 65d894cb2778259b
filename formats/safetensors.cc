#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "engine/core/status.h"

namespace tensoryard::formats {
namespace {

// In the order of kAllDTypes.
constexpr std::array<std::string_view, 16> kSafetensorsNames = {
    "BOOL", "I8",      "I16",     "I32", "I64",  "U8",  "U16", "U32",
    "U64",  "F8_E4M3", "F8_E5M2", "F16", "BF16", "F32", "F64", "C64"};
constexpr std::string_view kMetadataKey = "__metadata__";

struct TensorEntry {
  TensorType type;
  std::int64_t offset = 0;
};

// Throws if a member is missing or of the wrong kind.
absl::StatusOr<TensorEntry> ReadEntry(const nlohmann::json& json) {
  const auto name = json.at("dtype").get<std::string>();
  const auto* known = std::ranges::find(kSafetensorsNames, name);
  if (known == kSafetensorsNames.end()) {
    return InvalidArgument("its dtype %s is not one that tensoryard has", Quoted(name));
  }
  const auto shape = json.at("shape").get<std::vector<std::int64_t>>();
  const TensorType type = {.dtype = kAllDTypes[known - kSafetensorsNames.begin()],
                           .shape = Shape(shape.begin(), shape.end())};
  TY_RETURN_IF_ERROR(Validate(type));
  const auto [first, end] = json.at("data_offsets").get<std::array<std::int64_t, 2>>();
  if (first < 0 || end < first || end - first != type.byte_size()) {
    return InvalidArgument("%v takes %d bytes, and its header gives it those from %d to %d", type,
                           type.byte_size(), first, end);
  }
  return TensorEntry{.type = type, .offset = first};
}

absl::StatusOr<TensorEntry> FindEntry(const std::string& header, const std::string& key) {
  try {
    const nlohmann::json entries = nlohmann::json::parse(header);
    std::vector<std::string> keys;
    for (const auto& [name, entry] : entries.get_ref<const nlohmann::json::object_t&>()) {
      if (name != kMetadataKey) keys.push_back(name);
    }
    TY_ASSIGN_OR_RETURN(const std::size_t index, PickArray(keys, key));
    return ReadEntry(entries.at(keys[index]));
  } catch (const nlohmann::json::exception& error) {
    return InvalidArgument("its header is malformed: %s", Quoted(error.what()));
  }
}

}  // namespace

bool LooksLikeSafetensors(std::string_view start) {
  return start.size() > 8 && start.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

absl::StatusOr<InputArray> ReadSafetensors(std::shared_ptr<ByteSource> source,
                                           const std::string& key) {
  std::int64_t header_bytes = 0;
  TY_ASSIGN_OR_RETURN(const std::string length, source->ReadHeader(sizeof(header_bytes)));
  std::memcpy(&header_bytes, length.data(), sizeof(header_bytes));
  TY_ASSIGN_OR_RETURN(const std::string header, source->ReadHeader(header_bytes));
  TY_ASSIGN_OR_RETURN(const TensorEntry entry, FindEntry(header, key));
  TY_RETURN_IF_ERROR(source->Skip(entry.offset));
  return Streamed(std::move(source), {.type = entry.type, .ends_the_source = false});
}

bool SafetensorsHas(DType dtype) { return dtype != DType::kComplex128; }

absl::Status WriteSafetensors(std::span<const OutputArray> arrays, OutputFile& file) {
  // The widest first, so that each is aligned with no gap before it.
  std::vector<OutputArray> ordered(arrays.begin(), arrays.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const OutputArray& a) { return ItemSize(a.type.dtype); });
  nlohmann::json entries;
  std::int64_t offset = 0;
  for (const auto& [name, type, send] : ordered) {
    if (name == kMetadataKey) return InvalidArgument("the name %s is reserved; use .npz", name);
    entries[name] = {{"dtype", kSafetensorsNames.at(static_cast<int>(type.dtype) - 1)},
                     {"shape", std::vector(type.shape.begin(), type.shape.end())},
                     {"data_offsets", {offset, offset + type.byte_size()}}};
    offset += type.byte_size();
  }
  std::string header = entries.dump();
  const std::int64_t header_bytes = RoundUp(std::ssize(header), 8);
  header.resize(header_bytes, ' ');
  TY_RETURN_IF_ERROR(file.Write(AsText(std::as_bytes(std::span(&header_bytes, 1)))));
  TY_RETURN_IF_ERROR(file.Write(header));
  for (const OutputArray& array : ordered) {
    TY_RETURN_IF_ERROR(array.send([&](auto piece) { return file.Write(AsText(piece)); }, false));
  }
  return absl::OkStatus();
}

}  // namespace tensoryard::formats
