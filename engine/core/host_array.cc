#include "engine/core/host_array.h"

#include <sys/mman.h>

#include <cstdlib>

#include "engine/core/byte_units.h"
#include "engine/core/status.h"

namespace tensoryard {

absl::StatusOr<HostArray> HostArray::Allocate(TensorType type) {
  constexpr std::int64_t kHugePage = 2 * kMiB;
  TY_RETURN_IF_ERROR(Validate(type));
  const std::int64_t bytes = type.byte_size();
  const bool is_large = bytes >= 2 * kHugePage;
  void* data =
      is_large ? std::aligned_alloc(kHugePage, RoundUp(bytes, kHugePage)) : std::malloc(bytes + 1);
  if (data == nullptr)
    return ResourceExhausted("no memory here for %v (%s)", type, FormatBytes(bytes));
  if (is_large) madvise(data, bytes, MADV_HUGEPAGE);
  return HostArray{.type = std::move(type), .data = {static_cast<std::byte*>(data), std::free}};
}

}  // namespace tensoryard
