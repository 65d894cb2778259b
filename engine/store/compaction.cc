#include "engine/store/compaction.h"

#include <algorithm>
#include <map>

#include "engine/backend/thresholds.h"
#include "engine/store/chunk_writer.h"

namespace tensoryard {
namespace {

// The bytes that are worth rewriting to be rid of an extent. A small file is worth itself too.
std::int64_t WorthOfMerging(const Extent& extent) {
  // No stretch that has this in it can be copied, so none is worth anything.
  if (extent.file->is_damaged()) return -kGiB;
  const bool is_small_file = extent.bytes == extent.file->bytes() && extent.bytes <= kMiB;
  return (2 * ChunkFile::kBlockBytes) + (is_small_file ? extent.bytes : 0);
}

// The first stretch of many short extents, as far as it goes.
std::span<const Extent> ManyShortExtents(std::span<const Extent> extents) {
  const auto fewest = static_cast<std::size_t>(Threshold(64, 8));
  std::int64_t bytes = 0;
  std::int64_t worth = 0;
  for (std::size_t last = 0; last < extents.size(); ++last) {
    bytes += extents[last].bytes;
    worth += WorthOfMerging(extents[last]);
    if (last + 1 < fewest) continue;
    const std::size_t first = last + 1 - fewest;
    // A long extent at either end would be copied again each time that a few short ones join it.
    const std::int64_t longest_end = bytes / Threshold(8, 4);
    if (bytes <= worth && std::max(extents[first].bytes, extents[last].bytes) <= longest_end) {
      const auto is_long = [&](const Extent& extent) {
        return extent.bytes > std::min(longest_end, WorthOfMerging(extent));
      };
      return {extents.begin() + static_cast<std::ptrdiff_t>(first),
              std::ranges::find_if(extents.subspan(last + 1), is_long)};
    }
    bytes -= extents[first].bytes;
    worth -= WorthOfMerging(extents[first]);
  }
  return {};
}

// What the name still holds of its emptiest file, if its files waste much.
std::vector<Extent> ExtentsOfEmptiestFile(std::span<const Extent> extents, std::int64_t live) {
  std::map<const ChunkFile*, std::int64_t> held;
  for (const Extent& extent : extents) {
    if (!extent.file->is_damaged()) held[extent.file.get()] += extent.bytes;
  }
  std::int64_t wasted = 0;
  for (const auto& [file, bytes] : held) wasted += file->bytes() - bytes;
  if (wasted <= std::max(live / 4, Threshold(256 * kKiB, 0))) return {};
  const ChunkFile* emptiest =
      std::ranges::min_element(held, {}, [](const auto& each) {
        return static_cast<double>(each.second) / static_cast<double>(each.first->bytes());
      })->first;
  std::vector<Extent> chosen;
  std::ranges::copy_if(extents, std::back_inserter(chosen),
                       [&](const Extent& extent) { return extent.file.get() == emptiest; });
  return chosen;
}

}  // namespace

std::vector<Extent> ExtentsToCompact(const DiskRows& rows) {
  const std::vector<Extent> all = rows.PiecesApartFrom({});
  const std::span stretch = ManyShortExtents(all);
  std::vector<Extent> chosen = stretch.empty() ? ExtentsOfEmptiestFile(all, rows.size())
                                               : std::vector(stretch.begin(), stretch.end());
  std::int64_t room = ChunkWriter::kLargestFile;
  for (Extent& extent : chosen) {
    extent.bytes = std::min(extent.bytes, room);
    room -= extent.bytes;
  }
  std::erase_if(chosen, [](const Extent& extent) { return extent.bytes == 0; });
  return chosen;
}

DiskRows WithCopy(const DiskRows& rows, std::span<const Extent> originals, const Extent& copy) {
  struct Copied {
    std::int64_t begin;  // In the original's file.
    std::int64_t offset_in_copy;
  };
  // By the file's id, and the end of the original in it.
  std::map<std::pair<std::int64_t, std::int64_t>, Copied> copied;
  std::int64_t offset = copy.offset;
  for (const Extent& original : originals) {
    copied[{original.file->id(), original.offset + original.bytes}] = {original.offset, offset};
    offset += original.bytes;
  }
  std::vector<Splice<Extent>> splices;
  rows.ForEach({0, rows.size()}, [&](std::int64_t position, const Extent& extent) {
    const std::int64_t id = extent.file->id();
    const std::int64_t end = extent.offset + extent.bytes;
    for (auto each = copied.upper_bound({id, extent.offset});
         each != copied.end() && each->first.first == id && each->second.begin < end; ++each) {
      const auto [begin, offset_in_copy] = each->second;
      const ByteRange common = {std::max(begin, extent.offset), std::min(each->first.second, end)};
      const Extent moved = {copy.file, offset_in_copy + common.begin - begin, common.size(),
                            extent.address + common.begin - extent.offset};
      splices.push_back({common.Shifted(position - extent.offset), {moved}});
    }
  });
  return rows.Spliced(splices);
}

}  // namespace tensoryard
