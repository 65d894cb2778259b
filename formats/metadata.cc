#include "formats/metadata.h"

#include "engine/core/status.h"
#include "formats/json_document.h"

namespace tensoryard::formats {
namespace {

constexpr std::string_view kAttrsMember = "metadata";

}  // namespace

std::string MetadataAsJson(const Metadata& metadata) { return JsonText(Json(metadata)); }

Metadata MetadataFromJson(std::string_view text) {
  Metadata metadata;
  const absl::StatusOr<Json> object = ParseJson(text);
  if (!object.ok() || !object->is_object()) return metadata;
  for (const auto& [key, value] : object->items())
    metadata[key] = value.is_string() ? value.get<std::string>() : JsonText(value);
  return metadata;
}

absl::StatusOr<std::string> AttrsWithMetadata(const std::optional<std::string>& attrs,
                                              const Metadata& metadata) {
  absl::StatusOr<Json> object = ParseJson(attrs.value_or("{}"));
  if (!object.ok() || !object->is_object())
    return InvalidArgument("attrs are a JSON object, got %s", Quoted(attrs.value_or("")));
  object->emplace(kAttrsMember, metadata);
  return JsonText(*object);
}

Metadata MetadataInAttrs(std::string_view attrs) {
  const absl::StatusOr<Json> object = ParseJson(attrs);
  if (!object.ok() || !object->contains(kAttrsMember)) return {};
  return MetadataFromJson(JsonText(object->at(kAttrsMember)));
}

}  // namespace tensoryard::formats
