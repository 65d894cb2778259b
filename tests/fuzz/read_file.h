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

// What is packed must unpack to as many entries.
inline void ReadPacked(const formats::SparseEntries& matrix) {
  const absl::StatusOr<formats::InputArray> packed = formats::AsPacked(matrix);
  if (!packed.ok() || packed->type.byte_size() > kMiB) return RequireClear(packed.status());
  std::vector<std::byte> bytes(packed->type.byte_size());
  const std::span<std::byte> start = std::span(bytes).first(bytes.size() / 3);
  Require(packed->fill(0, start));
  Require(packed->fill(std::ssize(start), std::span(bytes).subspan(start.size())));
  SparseLayout::Header header;
  std::copy_n(bytes.begin(), header.size(), header.begin());
  const std::optional<SparseLayout> layout = SparseLayout::OfHeader(packed->type, header);
  if (!layout) std::abort();
  const formats::OutputArray sent = {.type = packed->type,
                                     .send = [&](formats::Sink sink, bool) { return sink(bytes); }};
  if (Require(formats::SparseEntries::OfPacked(sent, *layout)).layout() != *layout) std::abort();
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
  if (group->sparse != nullptr) ReadPacked(*group->sparse);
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
