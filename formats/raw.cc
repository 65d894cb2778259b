#include "formats/raw.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard::formats {

absl::StatusOr<InputArray> ReadRaw(std::shared_ptr<InputFile> file, const ReadOptions& options) {
  if (!options.dtype) return InvalidArgument("raw binary needs --dtype, and for a matrix --shape");
  TensorType type = {.dtype = *options.dtype, .shape = options.shape.value_or(Shape{-1})};
  const auto open = std::ranges::find(type.shape, -1);
  if (open == type.shape.end()) return Streamed(std::move(file), {.type = type});

  *open = 1;
  TY_RETURN_IF_ERROR(Validate(type));
  if (!file->remaining()) {
    TY_ASSIGN_OR_RETURN(Descriptor copy, file->Seekable());
    TY_ASSIGN_OR_RETURN(file, InputFile::Open(std::move(copy)));
  }
  const std::int64_t bytes = file->remaining().value_or(0);
  if (type.byte_size() == 0 || bytes % type.byte_size() != 0) {
    return InvalidArgument("its %d bytes are not a multiple of the %d that %v takes", bytes,
                           type.byte_size(), type);
  }
  *open = bytes / type.byte_size();
  return Streamed(std::move(file), {.type = type});
}

}  // namespace tensoryard::formats
