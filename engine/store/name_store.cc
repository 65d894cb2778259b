#include "engine/store/name_store.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

absl::Status NoSuchName(std::string_view name) {
  return NotFound("no tensor is stored as %s", Quoted(name));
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

absl::StatusOr<NamedTensor> NameStore::Store(std::string_view name, Tensor tensor) {
  TY_RETURN_IF_ERROR(CheckName(name));
  decltype(entries_)::node_type replaced;  // Freed after the lock is.
  const std::scoped_lock lock(mutex_);
  if (const auto old = entries_.find(name); old != entries_.end()) replaced = entries_.extract(old);
  if (entries_.size() >= kMaxNames) {
    return ResourceExhausted("cannot store %s: the limit of %d names is reached", Quoted(name),
                             kMaxNames);
  }
  NamedTensor entry = {.name = std::string(name),
                       .tensor = std::move(tensor),
                       .version = ++last_version_,
                       .stored_at = std::chrono::system_clock::now()};
  entries_.emplace(name, entry);
  return entry;
}

absl::StatusOr<NamedTensor> NameStore::Load(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) return NoSuchName(name);
  return found->second;
}

absl::Status NameStore::Delete(std::string_view name) {
  decltype(entries_)::node_type deleted;  // Freed after the lock is.
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) return NoSuchName(name);
  deleted = entries_.extract(found);
  return absl::OkStatus();
}

std::vector<NamedTensor> NameStore::List(std::string_view prefix, std::string_view after,
                                         std::size_t limit) const {
  std::vector<NamedTensor> listed;
  const std::scoped_lock lock(mutex_);
  auto entry = after < prefix ? entries_.lower_bound(prefix) : entries_.upper_bound(after);
  for (; entry != entries_.end() && entry->first.starts_with(prefix) && listed.size() < limit;
       ++entry) {
    listed.push_back(entry->second);
  }
  return listed;
}

std::size_t NameStore::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

}  // namespace tensoryard
