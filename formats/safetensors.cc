#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/core/status.h"
#include "formats/json_document.h"

namespace tensoryard::formats {
namespace {

using SafetensorsName = std::pair<DType, std::string_view>;
// Every dtype but complex128, which the format lacks.
constexpr SafetensorsName kSafetensorsNames[] = {
    {DType::kBool, "BOOL"},          {DType::kInt8, "I8"},
    {DType::kInt16, "I16"},          {DType::kInt32, "I32"},
    {DType::kInt64, "I64"},          {DType::kUint8, "U8"},
    {DType::kUint16, "U16"},         {DType::kUint32, "U32"},
    {DType::kUint64, "U64"},         {DType::kFloat8E4M3, "F8_E4M3"},
    {DType::kFloat8E5M2, "F8_E5M2"}, {DType::kFloat16, "F16"},
    {DType::kBFloat16, "BF16"},      {DType::kFloat32, "F32"},
    {DType::kFloat64, "F64"},        {DType::kComplex64, "C64"}};
constexpr std::string_view kMetadataKey = "__metadata__";

struct TensorEntry {
  std::string key;
  // Where its bytes lie, counted from the end of the header.
  std::int64_t first = 0;
  std::int64_t end = 0;
  // An error here is kept until the array is wanted, since the others can be read without it.
  absl::StatusOr<TensorType> type;
};

// Throws if a member is missing or of the wrong kind.
absl::StatusOr<TensorType> ReadEntryType(const Json& json, std::int64_t first, std::int64_t end) {
  const auto name = json.at("dtype").get<std::string>();
  const auto* known = std::ranges::find(kSafetensorsNames, name, &SafetensorsName::second);
  if (known == std::end(kSafetensorsNames)) {
    return InvalidArgument("its dtype %s is not one that tensoryard has", Quoted(name));
  }
  const auto shape = json.at("shape").get<std::vector<std::int64_t>>();
  TensorType type = {.dtype = known->first, .shape = Shape(shape.begin(), shape.end())};
  TY_RETURN_IF_ERROR(Validate(type));
  if (first < 0 || end < first || end - first != type.byte_size()) {
    return InvalidArgument("%v takes %d bytes, and its header gives it those from %d to %d", type,
                           type.byte_size(), first, end);
  }
  return type;
}

// In the order of their bytes.
absl::StatusOr<std::vector<TensorEntry>> ReadEntries(const Json& header) {
  std::vector<TensorEntry> entries;
  try {
    for (const auto& [key, json] : header.get_ref<const Json::object_t&>()) {
      if (key == kMetadataKey) continue;
      const auto [first, end] = json.at("data_offsets").get<std::array<std::int64_t, 2>>();
      entries.push_back({key, first, end, ReadEntryType(json, first, end)});
    }
  } catch (const Json::exception& error) {
    return InvalidArgument("its header is malformed: %s", Quoted(error.what()));
  }
  std::ranges::stable_sort(entries, {}, [](auto& each) { return std::pair(each.first, each.end); });
  return entries;
}

// `position` is where the array that was opened last ends.
absl::StatusOr<InputArray> OpenEntry(const std::shared_ptr<InputFile>& file,
                                     const TensorEntry& entry, std::int64_t& position) {
  TY_ASSIGN_OR_RETURN(const TensorType type, entry.type);
  if (type.byte_size() > 0) {
    if (entry.first < position)
      return InvalidArgument("its bytes from %d on belong to another array too", entry.first);
    TY_RETURN_IF_ERROR(file->Skip(entry.first - position));
    position = entry.end;
  }
  return Streamed(file, {.type = type, .ends_the_source = false});
}

bool AreAlignedInOrder(std::span<const OutputArray> arrays) {
  std::int64_t offset = 0;
  for (const OutputArray& array : arrays) {
    if (offset % ItemSize(array.type.dtype) != 0) return false;
    offset += array.type.byte_size();
  }
  return true;
}

}  // namespace

bool LooksLikeSafetensors(std::string_view start) {
  return start.size() > 8 && start.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

absl::StatusOr<InputGroup> ReadSafetensors(const std::shared_ptr<InputFile>& file) {
  std::int64_t header_bytes = 0;
  TY_ASSIGN_OR_RETURN(const std::string length, file->ReadHeader(sizeof(header_bytes)));
  std::memcpy(&header_bytes, length.data(), sizeof(header_bytes));
  TY_ASSIGN_OR_RETURN(const std::string text, file->ReadHeader(header_bytes));
  const absl::StatusOr<Json> header = ParseJson(text);
  if (!header.ok()) return WithContext("its header is malformed", header.status());
  TY_ASSIGN_OR_RETURN(const std::vector<TensorEntry> entries, ReadEntries(*header));

  InputGroup group = {.verify = [file] { return file->VerifyRest(); }};
  if (header->contains(kMetadataKey))
    group.metadata = MetadataFromJson(JsonText(header->at(kMetadataKey)));
  const auto position = std::make_shared<std::int64_t>(0);
  for (const TensorEntry& entry : entries) {
    group.members.push_back(
        {.key = entry.key,
         .type = [entry] { return entry.type; },
         .open = [file, entry, position] { return OpenEntry(file, entry, *position); }});
  }
  return group;
}

bool SafetensorsHas(DType dtype) { return dtype != DType::kComplex128; }

absl::Status WriteSafetensors(std::span<const OutputArray> arrays, const Metadata& metadata,
                              OutputFile& file) {
  std::vector<OutputArray> ordered(arrays.begin(), arrays.end());
  if (!AreAlignedInOrder(ordered)) {
    // The format allows no gaps, and with the widest first none is needed.
    std::ranges::stable_sort(ordered, std::greater(),
                             [](const OutputArray& a) { return ItemSize(a.type.dtype); });
  }
  Json entries;
  if (!metadata.empty()) entries[kMetadataKey] = metadata;
  std::int64_t offset = 0;
  for (const OutputArray& array : ordered) {
    const std::string& name = array.name;
    const TensorType& type = array.type;
    if (name == kMetadataKey) return InvalidArgument("the name %s is reserved; use .npz", name);
    if (entries.contains(name)) return InvalidArgument("it would hold %s twice", Quoted(name));
    entries[name] = {
        {"dtype",
         std::ranges::find(kSafetensorsNames, type.dtype, &SafetensorsName::first)->second},
        {"shape", std::vector(type.shape.begin(), type.shape.end())},
        {"data_offsets", {offset, offset + type.byte_size()}}};
    offset += type.byte_size();
  }
  std::string header = JsonText(entries);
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
