#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/mutex.h"

namespace tensoryard {

class NameStore;

// The prefixes of tenants' names that every tenant may read. Readers spell such a name TENANT:NAME.
// Thread-safe.
class Shares {
 public:
  // What one tenant shares.
  struct Offer {
    bool Covers(std::string_view name) const;

    NameStore* names = nullptr;
    // The prefixes have no tenant before them. After Set, they are sorted and none starts with
    // another.
    std::vector<std::string> prefixes;
  };

  // A name as a reader spells it, split after its first colon.
  struct Spelling {
    // Null unless the part before the colon is a tenant that shares something.
    std::shared_ptr<const Offer> offer;
    std::string_view tenant_and_colon;
    std::string_view rest;
  };

  // Replaces all the offers, which are keyed by tenant.
  void Set(std::map<std::string, Offer> offers);

  Spelling Parse(std::string_view text) const;
  // Every prefix, as readers spell it.
  std::vector<std::string> All() const;

 private:
  mutable Mutex mutex_;
  std::map<std::string, std::shared_ptr<const Offer>, std::less<>> offers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
