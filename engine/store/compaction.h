#pragma once

// Changes split a name into ever more extents, and leave dead bytes in its files. Compaction copies
// some extents to one new file. It waits until the changes have written enough to justify the copy,
// so it multiplies the bytes written by a small factor at most.

#include <vector>

#include "engine/store/disk_rows.h"

namespace tensoryard {

// Returns the extents that are now worth copying, in order, if any. They fit in one file.
std::vector<Extent> ExtentsToCompact(const DiskRows& rows);

// Returns `rows` with every part of `originals` that it still holds replaced by the matching part
// of `copy`. `copy` has the originals' bytes one after another. `rows` may have changed since the
// originals were chosen.
DiskRows WithCopy(const DiskRows& rows, std::span<const Extent> originals, const Extent& copy);

}  // namespace tensoryard
