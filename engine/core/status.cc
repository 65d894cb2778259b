#include "engine/core/status.h"

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace tensoryard {
namespace {

constexpr std::string_view kKindPayload = "tensoryard/kind";

}  // namespace

absl::Status WithKind(absl::Status status, ErrorKind kind) {
  if (kind != ErrorKind::kNone) {
    status.SetPayload(kKindPayload, absl::Cord(std::string(1, static_cast<char>(kind))));
  }
  return status;
}

ErrorKind KindOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kKindPayload);
  return payload ? static_cast<ErrorKind>((*payload)[0]) : ErrorKind::kNone;
}

absl::Status WithContext(std::string_view context, const absl::Status& status) {
  return WithKind(absl::Status(status.code(), absl::StrCat(context, ": ", status.message())),
                  KindOf(status));
}

std::string Quoted(std::string_view text) {
  constexpr std::size_t kMaxShown = 120;
  if (text.size() <= kMaxShown) return absl::StrCat("'", absl::Utf8SafeCHexEscape(text), "'");
  // A cut inside a UTF-8 sequence would make the message unfit for a protobuf string.
  std::size_t end = kMaxShown;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80) --end;
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(text.substr(0, end)), "...'");
}

}  // namespace tensoryard
