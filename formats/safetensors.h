#pragma once

#include <span>

#include "formats/arrays.h"
#include "formats/output_file.h"

namespace tensoryard::formats {

bool LooksLikeSafetensors(std::string_view start);
absl::StatusOr<InputArray> ReadSafetensors(std::shared_ptr<ByteSource> source,
                                           const std::string& key);

bool SafetensorsHas(DType dtype);
absl::Status WriteSafetensors(std::span<const OutputArray> arrays, OutputFile& file);

}  // namespace tensoryard::formats
