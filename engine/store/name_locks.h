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
// Each name has a line of waiting writers. A writer joins the lines of all its names at once, so
// writers cannot deadlock. Thread-safe.
class NameLocks {
 public:
  // One writer's request for locks. The destructor releases the locks, or withdraws the request.
  class Claim {
   public:
    explicit Claim(NameLocks& locks) : locks_(locks) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    // Returns true if the locks were free, and otherwise calls `granted` later, on any thread. The
    // names must be distinct.
    bool Join(const std::vector<std::string>& names, absl::AnyInvocable<void()> granted);
    // Like Join, for every name with this prefix, whether it exists or not.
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
  // Claims on prefixes also wait in the line of the empty name, and so are granted one at a time.
  std::map<std::string, Claim::Line> lines_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensoryard
