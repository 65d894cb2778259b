#pragma once

// Changes leave a name in ever more extents, and its files with bytes that it no longer holds.
// Compaction copies some extents to one new file. It never does so before the changes that made it
// worthwhile have paid for it, so it multiplies the bytes written by a small factor at most.

#include <vector>

#include "engine/store/disk_rows.h"

namespace tensoryard {

// The extents that are now worth copying, in order. They fit in one file, and there may be none.
std::vector<Extent> ExtentsToCompact(const DiskRows& rows);

// The rows with `copy`, which has the bytes of `originals` one after another, in place of whatever
// they still hold of those. They may have been changed since the originals were chosen.
DiskRows WithCopy(const DiskRows& rows, std::span<const Extent> originals, const Extent& copy);

}  // namespace tensoryard
