#pragma once

// What can be asked of named tensors, and what is known of one.

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "engine/memory/tensor.h"

namespace tensoryard {

inline constexpr std::size_t kMaxNameBytes = 1024;
// For each tenant.
inline constexpr std::size_t kMaxNames = 1'000'000;
inline constexpr std::size_t kMaxGroupNames = 4096;

struct NameInfo {
  std::string name;
  TensorType type;
  Placement placement = Placement::kHost;
  // Each change adds one. A name never has the same version twice, even after a delete.
  std::uint64_t version = 0;
  std::chrono::system_clock::time_point stored_at;
  bool in_memory = true;
};

struct NamedTensor {
  NameInfo info;
  Tensor tensor;
};

struct Change {
  enum class Kind : std::uint8_t { kStore, kAppend, kAccumulate, kDelete };

  std::string name;
  Kind kind = Kind::kStore;
  // The version that the name must have. Zero means that it must not exist.
  std::optional<std::uint64_t> if_version;
  std::optional<std::int64_t> keep_last;  // Rows, for kAppend.
  Complex<double> alpha = {1, 0};         // For kAccumulate.
};

// A name, at a version newer than `after`.
struct Wanted {
  std::string name;
  std::uint64_t after = 0;
};

// A name is 1 to kMaxNameBytes of text without control characters.
absl::Status CheckName(std::string_view name);
// All that can be checked without the store.
absl::Status CheckGroup(std::span<const Change> changes);
absl::Status CheckGroupSize(std::size_t count);

absl::Status NoSuchName(std::string_view name);

}  // namespace tensoryard
