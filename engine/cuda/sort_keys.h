#pragma once

// How the kernels that order values read them as keys.

#include "engine/backend/ordering.h"
#include "engine/cuda/launch.h"
#include "engine/cuda/sort_kernels.h"

namespace tensoryard::cuda {

// The values of an OrderArgs, whose dtype is as wide as Key.
template <typename Key>
struct Keyed : OrderArgs {
  using Real = std::conditional_t<sizeof(Key) == 4, float, double>;
  static constexpr Key kSign = Key{1} << ((8 * sizeof(Key)) - 1);
  static constexpr Key kLast = ~Key{0};

  TY_HOST_DEVICE bool is_real() const {
    return dtype == DType::kFloat32 || dtype == DType::kFloat64;
  }
  // What turns an integer into its key, and back.
  TY_HOST_DEVICE Key flip() const {
    return dtype == DType::kInt32 || dtype == DType::kInt64 ? kSign : 0;
  }
  TY_HOST_DEVICE Key BitsAt(std::int64_t at) const { return static_cast<const Key*>(values)[at]; }

  TY_HOST_DEVICE Key KeyAt(std::int64_t at) const {
    const Key bits = BitsAt(at);
    Key key = is_real() ? KeyOf(BitsAs<Real>(bits)) : bits ^ flip();
    // Among sorted values, negative zero comes before zero.
    if (is_real() && sorts_values && bits == kSign) key = ~bits;
    return descending ? ~key : key;
  }

  // The same as BitsAt, which is far away in memory. Only the NaNs share their key.
  TY_HOST_DEVICE Key BitsWithKey(Key key, std::int64_t at) const {
    if (descending) key = ~key;
    if (!is_real()) return key ^ flip();
    if (key == kLast) return BitsAt(at);
    return (key & kSign) != 0 ? key ^ kSign : ~key;
  }
};

// Launches the kernel for keys of the values' width. It is made of them and `fields`.
template <template <typename> class Kernel, typename... Fields>
cudaError_t LaunchByKey(cudaStream_t stream, std::int64_t count, const OrderArgs& args,
                        Fields... fields) {
  const auto launch = [&]<typename Key>(Key) {
    const Kernel<Key> kernel = {{args}, fields...};
    if constexpr (requires { typename Kernel<Key>::Shared; }) {
      return LaunchBlocks(stream, count, kernel);
    } else {
      return Launch(stream, count, kernel);
    }
  };
  return ItemSize(args.dtype) == 4 ? launch(std::uint32_t{}) : launch(std::uint64_t{});
}

}  // namespace tensoryard::cuda
