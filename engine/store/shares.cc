#include "engine/store/shares.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace tensoryard {

bool Shares::Offer::Covers(std::string_view name) const {
  return std::ranges::any_of(prefixes,
                             [&](const std::string& each) { return name.starts_with(each); });
}

void Shares::Set(std::map<std::string, Offer> offers) {
  const MutexLock lock(mutex_);
  offers_.clear();
  for (auto& [tenant, offer] : offers) {
    std::ranges::sort(offer.prefixes);
    Offer distinct = {.names = offer.names};
    for (std::string& prefix : offer.prefixes) {
      if (!distinct.Covers(prefix)) distinct.prefixes.push_back(std::move(prefix));
    }
    offers_[tenant] = std::make_shared<const Offer>(std::move(distinct));
  }
}

Shares::Spelling Shares::Parse(std::string_view text) const {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {};
  const MutexLock lock(mutex_);
  const auto found = offers_.find(text.substr(0, colon));
  if (found == offers_.end()) return {};
  return {found->second, text.substr(0, colon + 1), text.substr(colon + 1)};
}

std::vector<std::string> Shares::All() const {
  std::vector<std::string> all;
  const MutexLock lock(mutex_);
  for (const auto& [tenant, offer] : offers_) {
    for (const std::string& prefix : offer->prefixes)
      all.push_back(absl::StrCat(tenant, ":", prefix));
  }
  return all;
}

}  // namespace tensoryard
