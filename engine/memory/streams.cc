#include "engine/memory/streams.h"

#include "engine/core/status.h"

namespace tensoryard {

absl::StatusOr<Placement> ParsePlacement(std::string_view name, const Device* accelerator) {
  if (name == "cpu") return Placement::kHost;
  if (accelerator == nullptr) {
    if (name.empty()) return Placement::kHost;
    return InvalidArgument("this server has no device %s, only cpu", Quoted(name));
  }
  const std::string_view full = accelerator->name();
  if (name.empty() || name == full || name == full.substr(0, full.find(':'))) {
    return Placement::kAccelerator;
  }
  return InvalidArgument("this server has no device %s, only cpu and %s", Quoted(name), full);
}

}  // namespace tensoryard
