#include "server/messages/name_messages.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/core/byte_units.h"
#include "engine/core/marks.h"
#include "server/messages/tensor_messages.h"
#include "wire/conversions.h"

namespace tensoryard::server {
namespace {

absl::StatusOr<Change::Kind> KindFromWire(v1::ChangeRule::Kind kind) {
  if (kind == v1::ChangeRule::KIND_UNSPECIFIED) return Change::Kind::kStore;
  if (const std::optional<ChangeKind> known = ChangeKindFromNumber(kind)) return *known;
  return absl::UnimplementedError(absl::StrFormat("there is no change of kind %d", kind));
}

// Every client that lists the name will parse this, and some do so by recursion.
absl::Status CheckAttrs(const std::string& text) {
  constexpr int kDeepest = 64;
  if (std::ssize(text) > kMaxAttrsBytes) {
    return InvalidArgument("attrs may take %s of JSON, got %d bytes", FormatBytes(kMaxAttrsBytes),
                           text.size());
  }
  using Json = nlohmann::json;
  int deepest = 0;
  const auto note_depth = [&](int depth, Json::parse_event_t, Json&) {
    deepest = std::max(deepest, depth);
    return true;
  };
  // The parser would pass over a byte order mark, and stop at a NUL.
  const bool is_object = Json::parse(text, note_depth, /*allow_exceptions=*/false).is_object() &&
                         !text.starts_with("\xef") && text.find('\0') == std::string::npos;
  if (!is_object) return InvalidArgument("attrs must be a JSON object, got %s", Quoted(text));
  if (deepest <= kDeepest) return absl::OkStatus();
  return InvalidArgument("attrs may be nested %d deep, got %d", kDeepest, deepest);
}

}  // namespace

void ToWire(const Engine& engine, const NameInfo& info, v1::StoredTensor& out) {
  const auto unix_ms = [](WallClock::time_point time) {
    return time.time_since_epoch() / std::chrono::milliseconds(1);
  };
  out.set_deleted_names(info.deleted_names);
  if (info.version == 0) return;
  out.set_name(info.name);
  wire::SetType(info.type, *out.mutable_type());
  out.set_device(DeviceName(engine, info.placement));
  out.set_version(info.version);
  out.set_stored_at_unix_ms(unix_ms(info.stored_at));
  if (info.attrs) out.set_attrs(MarkOf(*info.attrs));
  out.set_needs_disk(!info.in_memory);
  if (info.expires_at) out.set_expires_at_unix_ms(unix_ms(*info.expires_at));
}

absl::StatusOr<Change> ChangeFromWire(const std::string& name, const v1::ChangeRule& rule) {
  Change change = {.name = name, .new_name = rule.new_name()};
  TY_ASSIGN_OR_RETURN(change.kind, KindFromWire(rule.kind()));
  if (rule.has_if_version()) change.if_version = rule.if_version();
  if (rule.has_keep_last()) change.keep_last = rule.keep_last();
  if (rule.has_alpha() || rule.alpha_imag() != 0) change.alpha = {rule.alpha(), rule.alpha_imag()};
  if (rule.has_ttl_seconds()) change.ttl_seconds = rule.ttl_seconds();
  if (rule.has_attrs()) {
    TY_RETURN_IF_ERROR(CheckAttrs(rule.attrs()));
    change.attrs = std::make_shared<const std::string>(rule.attrs());
  }
  if (rule.has_index()) {
    BasicIndex& index = change.index.emplace();
    for (const v1::BasicIndex::Range& range : rule.index().ranges())
      index.ranges.push_back({range.start(), range.stop(), range.step()});
    if (rule.index().has_ellipsis_at()) index.ellipsis_at = rule.index().ellipsis_at();
  }
  return change;
}

absl::StatusOr<std::vector<Wanted>> WantedFromWire(
    const google::protobuf::RepeatedPtrField<v1::Wanted>& names) {
  TY_RETURN_IF_ERROR(CheckGroupSize(names.size()));
  std::vector<Wanted> wanted;
  for (const v1::Wanted& each : names) {
    TY_RETURN_IF_ERROR(CheckName(each.name()));
    wanted.push_back({.name = each.name(), .after = each.after()});
  }
  return wanted;
}

}  // namespace tensoryard::server
