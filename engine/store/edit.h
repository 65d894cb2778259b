#pragma once

#include <optional>
#include <vector>

#include "engine/store/patches.h"
#include "engine/store/stored.h"

namespace tensoryard {

// What a change does to one name, worked out without touching the name.
struct Edit {
  // The name's metadata after the change. The version and the times are set later.
  NameInfo info;
  bool deletes = false;
  std::optional<double> ttl_seconds;

  // Unless the edit deletes, the new rows come from one of these three: a tensor, another name's
  // contents, or patches to the old rows.
  std::optional<Tensor> whole;
  std::shared_ptr<Contents> shared;
  Patcher patcher;

  // With a patcher: the contents that it applies to, and its patches as they will lie in memory.
  // `memory_splices` is unset if the new version will be only on disk.
  std::shared_ptr<Contents> patched;
  std::optional<MemoryRows::Splices> memory_splices;
  std::vector<Mirror::Replacement> replacements;

  // With a data directory: the name's extents before and after the change. A name that is renamed
  // sets `hands_over`, because its extents pass to the new name unchanged.
  std::shared_ptr<const Contents::OnDisk> old_disk;
  bool hands_over = false;
  DiskRows new_disk;
};

// Plans any change but a kRename or a kDeleteAll. `operands` are those that the change takes.
absl::StatusOr<Edit> PlanEdit(const Change& change, std::span<const Tensor> operands,
                              const std::optional<Stored>& existing, bool is_durable,
                              Streams& streams);

// Gives the edit of the old name, and then that of the new one.
absl::StatusOr<std::pair<Edit, Edit>> PlanRename(const Change& change,
                                                 const std::optional<Stored>& existing);

}  // namespace tensoryard
