#pragma once

#include <sys/mman.h>

#include <algorithm>

#include "formats/array_files.h"
#include "tests/fuzz/require.h"

namespace tensoryard::fuzz {

// Reads `contents` as the CLI reads a file, up to its first megabyte of elements.
inline void ReadAsFile(std::string_view contents, const formats::ReadOptions& options) {
  const Descriptor file(memfd_create("fuzz", 0));
  if (write(file.get(), contents.data(), contents.size()) != std::ssize(contents)) std::abort();
  const auto array = formats::ReadArray("/proc/self/fd/" + std::to_string(file.get()), options);
  if (!array.ok()) return RequireClear(array.status());
  Require(Validate(array->type));
  std::vector<std::byte> elements(std::min(array->type.byte_size(), kMiB));
  RequireClear(array->fill(0, elements));
}

}  // namespace tensoryard::fuzz
