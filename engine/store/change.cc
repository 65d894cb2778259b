#include "engine/store/change.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

absl::Status CheckChange(const Change& change) {
  TY_RETURN_IF_ERROR(CheckName(change.name));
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

absl::Status CheckGroup(std::span<const Change> changes) {
  TY_RETURN_IF_ERROR(CheckGroupSize(changes.size()));
  std::set<std::string_view> names;
  for (const Change& change : changes) {
    TY_RETURN_IF_ERROR(CheckChange(change));
    if (!names.insert(change.name).second) {
      return InvalidArgument("the group changes %s twice", Quoted(change.name));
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
