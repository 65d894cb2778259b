#pragma once

#include <span>

#include "formats/input_group.h"
#include "formats/output_file.h"

namespace tensoryard::formats {

bool LooksLikeSafetensors(std::string_view start);
absl::StatusOr<InputGroup> ReadSafetensors(const std::shared_ptr<InputFile>& file);

bool SafetensorsHas(DType dtype);
// Keeps the arrays in their order, unless that would leave one of them misaligned.
absl::Status WriteSafetensors(std::span<const OutputArray> arrays, const Metadata& metadata,
                              OutputFile& file);

}  // namespace tensoryard::formats
