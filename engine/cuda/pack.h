#pragma once

#include <cstdint>

namespace tensoryard::cuda {

// Several elements that one instruction loads or stores.
template <typename T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T elements[kCount];
};

template <typename Packed>
bool IsAlignedFor(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) % alignof(Packed) == 0;
}

}  // namespace tensoryard::cuda
