#pragma once

// The changes that clients can make to named tensors, and the metadata of a name.

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "engine/core/change_kind.h"
#include "engine/memory/tensor.h"

namespace tensoryard {

inline constexpr std::size_t kMaxNameBytes = 1024;
// This limit applies to each tenant.
inline constexpr std::size_t kMaxNames = 1'000'000;
inline constexpr std::size_t kMaxGroupNames = 4096;
inline constexpr std::size_t kMaxLoadedByPrefix = 16384;
inline constexpr std::int64_t kMaxAttrsBytes = 64 * kKiB;
// This limit applies to each tenant.
inline constexpr std::int64_t kMaxTotalAttrsBytes = 256 * kMiB;

using WallClock = std::chrono::system_clock;

// The metadata of one version of a name.
struct NameInfo {
  std::int64_t attrs_bytes() const { return attrs == nullptr ? 0 : std::ssize(*attrs); }

  std::string name;
  TensorType type;
  Placement placement = Placement::kHost;
  // Each change adds one. A name never has the same version twice, even after a delete.
  std::uint64_t version = 0;
  WallClock::time_point stored_at;
  bool in_memory = true;
  // A JSON object, or null.
  std::shared_ptr<const std::string> attrs;
  std::optional<WallClock::time_point> expires_at;
  // In the answer to a kDeleteAll, how many names were deleted.
  std::int64_t deleted_names = 0;
};

// An index of integers and slices for the leading axes, as in Python.
struct BasicIndex {
  // A step of zero takes the index at `start`, and drops the axis.
  struct Range {
    std::int64_t start;
    std::int64_t stop;
    std::int64_t step;
  };

  std::vector<Range> ranges;
  // If this is set, the ranges from this one on are for the last axes.
  std::optional<std::size_t> ellipsis_at;
};

// A request to change one name. ChangeRule in names.proto describes each kind.
struct Change {
  using Kind = ChangeKind;

  // Whether it takes a tensor of values, and one of row numbers. They come in that order.
  bool takes_values() const { return TakesValues(kind); }
  bool takes_rows() const { return TakesPart(kind) && !index; }

  std::string name;  // For kDeleteAll, a prefix.
  Kind kind = Kind::kStore;
  // The version that the name must have. Zero means that it must not exist.
  std::optional<std::uint64_t> if_version;
  std::optional<std::int64_t> keep_last;  // For kAppend: how many rows to keep.
  Complex<double> alpha = {1, 0};         // For kAccumulate.
  std::optional<BasicIndex> index;        // For kAssign and kRemoveRows, in place of row numbers.
  std::string new_name;                   // For kRename.
  // If set, these two replace the name's own. A kStore without them clears the name's.
  std::shared_ptr<const std::string> attrs;
  std::optional<double> ttl_seconds;
};

// A request for a name at a version newer than `after`.
struct Wanted {
  std::string name;
  std::uint64_t after = 0;
};

// A name is 1 to kMaxNameBytes of text without control characters.
absl::Status CheckName(std::string_view name);
// A prefix is either empty or a valid name.
absl::Status CheckPrefix(std::string_view prefix);
// Checks all that can be checked about a group of changes without looking at the store.
absl::Status CheckGroup(std::span<const Change> changes);
absl::Status CheckGroupSize(std::size_t count);

absl::Status NoSuchName(std::string_view name);

}  // namespace tensoryard
