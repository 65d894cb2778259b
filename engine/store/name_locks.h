#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "engine/core/mutex.h"

namespace tensoryard {

// Lets one writer at a time change a name, in order of arrival, with no thread held while it waits.
// A writer joins the lines of all its names at once, so no two can wait for each other.
// Thread-safe.
class NameLocks {
 public:
  // A place in line, and in time the locks. It leaves when it is destroyed.
  class Claim {
   public:
    explicit Claim(NameLocks& locks) : locks_(locks) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    // True if the locks were free. Otherwise calls `granted` later, on any thread. The names
    // differ.
    bool Join(const std::vector<std::string>& names, absl::AnyInvocable<void()> granted);
    // The same for every name with this prefix, whether it exists or not.
    bool JoinAll(const std::string& prefix, absl::AnyInvocable<void()> granted);

   private:
    friend NameLocks;
    using Line = std::list<Claim*>;
    struct Place {
      std::map<std::string, Line>::iterator line;
      Line::iterator position;
    };

    // The caller holds the mutex.
    void StandIn(std::map<std::string, Line>::iterator line);

    NameLocks& locks_;
    std::optional<std::string> prefix_;
    std::vector<Place> places_;
    std::size_t lines_waited_in_ = 0;
    absl::AnyInvocable<void()> granted_;
  };

 private:
  Mutex mutex_;
  // Claims on prefixes also stand in the line of the empty name, and so are granted in turn.
  std::map<std::string, Claim::Line> lines_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
