#include "formats/byte_source.h"

#include <algorithm>

#include "engine/core/sizes.h"
#include "engine/core/status.h"

namespace tensoryard::formats {

absl::Status ByteSource::Skip(std::int64_t bytes) {
  std::string piece(std::min(bytes, kMiB), '\0');
  while (bytes > 0) {
    TY_ASSIGN_OR_RETURN(const std::int64_t got, Read(BytesOf(piece).first(std::min(bytes, kMiB))));
    if (got == 0) return InvalidArgument("it ends %d bytes before the array starts", bytes);
    bytes -= got;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ByteSource::ReadHeader(std::int64_t bytes) {
  constexpr std::int64_t kLongest = 100 * kMiB;
  if (bytes < 0 || bytes > kLongest)
    return InvalidArgument("it claims a header of %u bytes", bytes);
  std::string header(std::min(bytes, remaining().value_or(bytes)), '\0');
  TY_ASSIGN_OR_RETURN(const std::int64_t got, Read(BytesOf(header)));
  if (got < bytes) return InvalidArgument("it ends inside its header");
  return header;
}

}  // namespace tensoryard::formats
