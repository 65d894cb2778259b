#include "client/stored_messages.h"

#include <utf8_validity.h>

#include "absl/strings/escaping.h"
#include "engine/core/status.h"
#include "wire/conversions.h"

namespace tensoryard::client {

absl::Status CheckIsText(std::string_view text) {
  if (utf8_range::IsStructurallyValid(text)) return absl::OkStatus();
  return InvalidArgument("the name or text '%s' is not UTF-8",
                         absl::CHexEscape(text.substr(0, 120)));
}

absl::StatusOr<StoredTensor> StoredFromWire(const std::string& name,
                                            const v1::StoredTensor& stored) {
  const auto time = [](std::int64_t unix_ms) {
    return std::chrono::system_clock::time_point(std::chrono::milliseconds(unix_ms));
  };
  TY_ASSIGN_OR_RETURN(TensorType type, wire::FromWire(stored.type()));
  StoredTensor tensor = {.name = name,
                         .type = std::move(type),
                         .device = stored.device(),
                         .version = stored.version(),
                         .stored_at = time(stored.stored_at_unix_ms()),
                         .needs_disk = stored.needs_disk(),
                         .attrs = stored.attrs()};
  if (stored.expires_at_unix_ms() != 0) tensor.expires_at = time(stored.expires_at_unix_ms());
  return tensor;
}

}  // namespace tensoryard::client
