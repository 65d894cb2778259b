#include "engine/store/visible_names.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/str_cat.h"
#include "engine/core/status.h"

namespace tensoryard {
namespace {

NameInfo& InfoIn(NameInfo& info) { return info; }
NameInfo& InfoIn(Stored& stored) { return stored.info; }

// The prefixes of the names that both start with `prefix` and are offered.
std::vector<std::string_view> OfferedWithin(const Shares::Offer& offer, std::string_view prefix) {
  if (offer.Covers(prefix)) return {prefix};
  std::vector<std::string_view> within;
  for (const std::string& each : offer.prefixes) {
    if (each.starts_with(prefix)) within.emplace_back(each);
  }
  return within;
}

}  // namespace

bool VisibleNames::IsShared(std::string_view name) const {
  const Shares::Spelling spelling = shares_.Parse(name);
  return spelling.offer != nullptr && spelling.offer->Covers(spelling.rest);
}

std::map<NameStore*, VisibleNames::Part> VisibleNames::ByStore(
    std::span<const Wanted> wanted) const {
  std::map<NameStore*, Part> parts;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto [offer, tenant, rest] = shares_.Parse(wanted[i].name);
    const bool is_shared = offer != nullptr && offer->Covers(rest);
    Part& part = parts[is_shared ? offer->names : &own_];
    part.wanted.push_back({is_shared ? std::string(rest) : wanted[i].name, wanted[i].after});
    part.places.push_back(i);
  }
  return parts;
}

absl::StatusOr<std::vector<Stored>> VisibleNames::Snapshot(std::span<const Wanted> wanted) const {
  std::vector<Stored> snapshots(wanted.size());
  for (const auto& [store, part] : ByStore(wanted)) {
    std::vector<Stored> found = store->FindAll(part.wanted);
    for (std::size_t i = 0; i < found.size(); ++i) snapshots[part.places[i]] = std::move(found[i]);
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto& [name, after] = wanted[i];
    NameInfo& info = snapshots[i].info;
    if (info.version == 0) return NoSuchName(name);
    if (info.version <= after) {
      return absl::DeadlineExceededError(absl::StrFormat(
          "%s is at version %d, which is not newer than %d", Quoted(name), info.version, after));
    }
    info.name = name;
  }
  return snapshots;
}

template <typename Convert>
auto VisibleNames::Collect(std::string_view prefix, std::string_view after, std::size_t limit,
                           Convert convert) const {
  const Shares::Spelling spelling = shares_.Parse(prefix);
  const std::string_view tenant = spelling.tenant_and_colon;
  std::vector<decltype(convert(Stored()))> found;
  own_.ForEachLive({&prefix, 1}, after, [&](const Stored& stored) {
    const bool is_hidden =
        spelling.offer != nullptr && spelling.offer->Covers(stored.info.name.substr(tenant.size()));
    if (!is_hidden) found.push_back(convert(stored));
    return found.size() < limit;
  });
  const bool starts_within = after.starts_with(tenant);
  if (spelling.offer == nullptr || (!starts_within && after > tenant)) return found;

  const std::size_t own_count = found.size();
  spelling.offer->names->ForEachLive(
      OfferedWithin(*spelling.offer, spelling.rest),
      starts_within ? after.substr(tenant.size()) : "", [&](const Stored& stored) {
        InfoIn(found.emplace_back(convert(stored))).name.insert(0, tenant);
        return found.size() - own_count < limit;
      });
  std::ranges::sort(found, {}, [](auto& each) -> const std::string& { return InfoIn(each).name; });
  found.resize(std::min(found.size(), limit));
  return found;
}

std::vector<Stored> VisibleNames::SnapshotAll(std::string_view prefix, std::size_t limit) const {
  return Collect(prefix, "", limit, [](const Stored& stored) { return stored; });
}

std::vector<NameInfo> VisibleNames::List(std::string_view prefix, std::string_view after,
                                         std::size_t limit) const {
  return Collect(prefix, after, limit, [](const Stored& stored) { return stored.Described(); });
}

VisibleNames::Watches VisibleNames::WhenNewer(std::span<const Wanted> wanted,
                                              std::function<void()> ready) const {
  std::map<NameStore*, Part> parts = ByStore(wanted);
  const auto waiting = std::make_shared<std::atomic<std::size_t>>(parts.size());
  const auto part_is_ready = [waiting, ready = std::move(ready)] {
    if (--*waiting == 0) ready();
  };
  Watches watches;
  for (auto& [store, part] : parts)
    watches.push_back(store->WhenNewer(std::move(part.wanted), part_is_ready));
  return watches;
}

absl::Status VisibleNames::CheckOwn(std::span<const Change> changes) const {
  const auto refusal = [](std::string_view name) {
    return absl::PermissionDeniedError(absl::StrFormat(
        "%s is shared for reading; only its owner changes it, without the tenant in front",
        Quoted(name)));
  };
  for (const Change& change : changes) {
    if (IsShared(change.new_name)) return refusal(change.new_name);
    if (!IsShared(change.name)) continue;
    // A share hides an older name of the reader's that is spelt alike, which can still be removed.
    const bool removes =
        change.kind == Change::Kind::kDelete || change.kind == Change::Kind::kRename;
    if (!removes || !own_.Find(change.name)) return refusal(change.name);
  }
  return absl::OkStatus();
}

std::string VisibleNames::InProgram(std::string_view program, const std::string& name) const {
  const auto [offer, tenant, rest] = shares_.Parse(program);
  const bool is_owners =
      offer != nullptr && offer->Covers(rest) && offer->Covers(name) && !IsShared(name);
  return is_owners ? absl::StrCat(tenant, name) : name;
}

}  // namespace tensoryard
