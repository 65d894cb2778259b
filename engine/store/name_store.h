#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/memory/tensor.h"

namespace tensoryard {

inline constexpr std::size_t kMaxNameBytes = 1024;
inline constexpr std::size_t kMaxNames = 1'000'000;

struct NamedTensor {
  std::string name;
  Tensor tensor;
  // Rises with every store, and is never given out twice, even after a delete.
  std::uint64_t version;
  std::chrono::system_clock::time_point stored_at;
};

// A name is 1 to kMaxNameBytes of text without control characters.
absl::Status CheckName(std::string_view name);

// Tensors that outlive sessions. A load is a snapshot: later stores do not change it. Thread-safe.
class NameStore {
 public:
  absl::StatusOr<NamedTensor> Store(std::string_view name, Tensor tensor);
  absl::StatusOr<NamedTensor> Load(std::string_view name) const;
  absl::Status Delete(std::string_view name);

  // In order, the first `limit` names that start with `prefix` and come after `after`.
  std::vector<NamedTensor> List(std::string_view prefix, std::string_view after,
                                std::size_t limit) const;
  std::size_t size() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, NamedTensor, std::less<>> entries_;
  std::uint64_t last_version_ = 0;
};

}  // namespace tensoryard
