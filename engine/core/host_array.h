#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "engine/core/shape.h"

namespace tensoryard {

// A dense, row-major array in a client's own memory. Copies share their bytes.
struct HostArray {
  // Allocates an array whose elements are uninitialized.
  static absl::StatusOr<HostArray> Allocate(TensorType type);

  std::span<std::byte> bytes() const {
    return {data.get(), static_cast<std::size_t>(type.byte_size())};
  }

  // T must be the dtype's element type.
  template <typename T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data.get()), bytes().size() / sizeof(T)};
  }

  TensorType type;
  std::shared_ptr<std::byte> data;
};

}  // namespace tensoryard
