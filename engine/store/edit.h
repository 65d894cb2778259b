#pragma once

#include <optional>
#include <vector>

#include "engine/store/patches.h"
#include "engine/store/stored.h"

namespace tensoryard {

// What a change does to one name, worked out without touching the name.
struct Edit {
  // As it will be, but for the version and the times.
  NameInfo info;
  bool deletes = false;
  std::optional<double> ttl_seconds;

  // Unless it deletes, the new rows come from one of these three.
  std::optional<Tensor> whole;
  std::shared_ptr<Contents> shared;
  Patcher patcher;

  // With a patcher: the rows that it applies to, and its patches as they will lie in memory. There
  // are none of those if the name is to be on disk only.
  std::shared_ptr<Contents> patched;
  std::optional<MemoryRows::Splices> memory_splices;
  std::vector<Mirror::Replacement> replacements;

  // With a data directory: the extents that the name has and will have. A name that is renamed
  // hands its own over, and so has neither.
  std::shared_ptr<const Contents::OnDisk> old_disk;
  bool hands_over = false;
  DiskRows new_disk;
};

// For any change but a kRename or a kDeleteAll. `operands` are those that it takes.
absl::StatusOr<Edit> PlanEdit(const Change& change, std::span<const Tensor> operands,
                              const std::optional<Stored>& existing, bool is_durable,
                              Streams& streams);

// Gives the edit of the old name, and then that of the new one.
absl::StatusOr<std::pair<Edit, Edit>> PlanRename(const Change& change,
                                                 const std::optional<Stored>& existing);

}  // namespace tensoryard
