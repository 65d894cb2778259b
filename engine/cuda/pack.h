#pragma once

#include <cstdint>
#include <cstring>

#include "engine/core/portability.h"

namespace tensoryard::cuda {

// Several elements that one instruction loads or stores.
template <typename T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T elements[kCount];
};

// Stores a pack of a multiple of 16 bytes with wide instructions, where the compiler would
// otherwise store each element alone.
template <typename Packed>
TY_HOST_DEVICE void StorePack(void* to, const Packed& pack) {
#ifdef __CUDA_ARCH__
  TY_UNROLL
  for (unsigned i = 0; i < sizeof(Packed) / sizeof(uint4); ++i) {
    uint4 words;
    memcpy(&words, reinterpret_cast<const char*>(&pack) + (i * sizeof(words)), sizeof(words));
    __stwb(static_cast<uint4*>(to) + i, words);
  }
#else
  *static_cast<Packed*>(to) = pack;
#endif
}

template <typename Packed>
bool IsAlignedFor(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) % alignof(Packed) == 0;
}

}  // namespace tensoryard::cuda
