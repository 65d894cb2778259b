#include "engine/store/change.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

absl::Status CheckAttrsAndTtl(const Change& change) {
  constexpr double kLongestTtl = 100 * 365.25 * 24 * 3600;
  const bool deletes =
      change.kind == Change::Kind::kDelete || change.kind == Change::Kind::kDeleteAll;
  if (deletes && (change.attrs != nullptr || change.ttl_seconds))
    return InvalidArgument("attrs and ttl are not for a delete");
  if (change.ttl_seconds && !(*change.ttl_seconds > 0 && *change.ttl_seconds <= kLongestTtl)) {
    return InvalidArgument("ttl must be above 0 seconds and at most 100 years, got %g",
                           *change.ttl_seconds);
  }
  return absl::OkStatus();
}

absl::Status CheckIndex(const Change& change) {
  if (!change.index) return absl::OkStatus();
  if (!TakesPart(change.kind))
    return InvalidArgument("an index is only for assign and remove_rows");
  const std::size_t count = change.index->ranges.size();
  if (count > kMaxRank) return InvalidArgument("%d indices are too many for any tensor", count);
  if (change.index->ellipsis_at.value_or(0) > count) {
    return InvalidArgument("there is no place %d for an ellipsis among %d indices",
                           change.index->ellipsis_at.value_or(0), count);
  }
  if (change.kind == Change::Kind::kRemoveRows && (count != 1 || change.index->ellipsis_at))
    return InvalidArgument("remove_rows takes one integer or slice, got %d", count);
  return absl::OkStatus();
}

absl::Status CheckChange(const Change& change) {
  const bool has_prefix = change.kind == Change::Kind::kDeleteAll;
  TY_RETURN_IF_ERROR(has_prefix ? CheckPrefix(change.name) : CheckName(change.name));
  if (has_prefix && change.if_version) return InvalidArgument("if_version is not for delete_all");
  if (change.kind == Change::Kind::kRename) {
    TY_RETURN_IF_ERROR(CheckName(change.new_name));
    if (change.new_name == change.name)
      return InvalidArgument("cannot rename %s to itself", Quoted(change.name));
  } else if (!change.new_name.empty()) {
    return InvalidArgument("new_name is only for rename");
  }
  TY_RETURN_IF_ERROR(CheckIndex(change));
  TY_RETURN_IF_ERROR(CheckAttrsAndTtl(change));
  if (change.keep_last && change.kind != Change::Kind::kAppend) {
    return InvalidArgument("keep_last is only for append");
  }
  if (change.keep_last && *change.keep_last < 1) {
    return InvalidArgument("keep_last must be at least 1, got %d", *change.keep_last);
  }
  if (change.alpha != Complex<double>{1, 0} && change.kind != Change::Kind::kAccumulate) {
    return InvalidArgument("alpha is only for accumulate");
  }
  if (!std::isfinite(change.alpha.real) || !std::isfinite(change.alpha.imag)) {
    return InvalidArgument("alpha must be finite, got %g%+gj", change.alpha.real,
                           change.alpha.imag);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckName(std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes) {
    return InvalidArgument("a name takes 1 to %d bytes, got %d", kMaxNameBytes, name.size());
  }
  if (std::ranges::any_of(name, absl::ascii_iscntrl)) {
    return InvalidArgument("the name %s contains a control character", Quoted(name));
  }
  return absl::OkStatus();
}

absl::Status CheckPrefix(std::string_view prefix) {
  return prefix.empty() ? absl::OkStatus() : CheckName(prefix);
}

absl::Status CheckGroup(std::span<const Change> changes) {
  TY_RETURN_IF_ERROR(CheckGroupSize(changes.size()));
  std::set<std::string_view> names;
  for (const Change& change : changes) {
    TY_RETURN_IF_ERROR(CheckChange(change));
    if (change.kind == Change::Kind::kDeleteAll && changes.size() > 1)
      return InvalidArgument("delete_all cannot be in a group with other changes");
    for (const std::string_view name : {std::string_view(change.name), {change.new_name}}) {
      if (!name.empty() && !names.insert(name).second)
        return InvalidArgument("the group changes %s twice", Quoted(name));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckGroupSize(std::size_t count) {
  if (count >= 1 && count <= kMaxGroupNames) return absl::OkStatus();
  return InvalidArgument("a group takes 1 to %d names, got %d", kMaxGroupNames, count);
}

absl::Status NoSuchName(std::string_view name) {
  return NotFound("no tensor is stored as %s", Quoted(name));
}

}  // namespace tensoryard
