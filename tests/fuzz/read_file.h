#pragma once

#include <fuzzer/FuzzedDataProvider.h>
#include <sys/mman.h>

#include <algorithm>

#include "formats/array_files.h"
#include "tests/fuzz/require.h"

namespace tensoryard::fuzz {

// A file that has a path, and lies in memory.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents) : file_(memfd_create("fuzz", 0)) {
    if (write(file_.get(), contents.data(), contents.size()) != std::ssize(contents)) std::abort();
  }

  std::string name() const { return std::to_string(file_.get()); }
  std::string path() const { return "/proc/self/fd/" + name(); }

 private:
  const Descriptor file_;
};

// Usually none, since the formats inside have the most paths to find.
inline formats::Compression SomeCompression(FuzzedDataProvider& input) {
  const int chosen = input.ConsumeIntegralInRange(0, 15);
  if (chosen < 14) return formats::Compression::kNone;
  return chosen == 14 ? formats::Compression::kGzip : formats::Compression::kZstd;
}

inline std::string Compressed(std::string_view contents, formats::Compression compression) {
  std::string packed;
  const auto packer = formats::StreamPacker::Create(compression, [&](std::string_view piece) {
    packed += piece;
    return absl::OkStatus();
  });
  if (packer == nullptr) return std::string(contents);
  Require(packer->Pack(contents, /*is_last=*/true));
  return packed;
}

// Reads `contents` as `put PREFIX/ FILE` does, until an array has more than a megabyte of elements.
inline void ReadAsFile(std::string_view contents, formats::ReadOptions options) {
  const MemoryFile file(contents);
  options.max_expanded = kMiB;
  const auto group = formats::ReadGroup(file.path(), options);
  if (!group.ok()) return RequireClear(group.status());
  const std::string attrs = Require(formats::AttrsWithMetadata(std::nullopt, group->metadata));
  if (formats::MetadataInAttrs(attrs) != group->metadata)
    Require(absl::InternalError("the metadata changed on its way through attrs"));
  for (const formats::InputGroup::Member& member : group->members) {
    const absl::StatusOr<TensorType> promised = member.type();
    const absl::StatusOr<formats::InputArray> array = member.open();
    if (!array.ok()) return RequireClear(array.status());
    Require(Validate(array->type));
    if (Require(promised) != array->type) Require(absl::InternalError("the type has changed"));
    std::vector<std::byte> elements(std::min(array->type.byte_size(), kMiB));
    const absl::Status filled = array->fill(0, elements);
    if (!filled.ok() || array->type.byte_size() > kMiB) return RequireClear(filled);
  }
  RequireClear(group->verify());
}

}  // namespace tensoryard::fuzz
