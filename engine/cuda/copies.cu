#include <algorithm>
#include <type_traits>

#include "engine/core/element_cast.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

template <int kBytes>
struct CopyKernel {
  using Unit = Pack<std::uint8_t, kBytes>;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const Walk<2>::Offsets at = args.walk.Locate(i);
    static_cast<Unit*>(args.to)[at.of[0]] = static_cast<const Unit*>(args.from)[at.of[1]];
  }

  CopyArgs args;
};

// Treats pairs of neighbours as single elements for as long as both sides stay aligned.
CopyArgs InWidestUnits(CopyArgs args) {
  Walk<2>& walk = args.walk;
  const int inner = walk.rank - 1;
  if (walk.inner().stride[0] != 1 || walk.inner().stride[1] != 1) return args;
  const auto addresses =
      reinterpret_cast<std::intptr_t>(args.to) | reinterpret_cast<std::intptr_t>(args.from);
  for (; args.width < 16 && addresses % (2 * args.width) == 0; args.width *= 2) {
    std::int64_t any_odd = walk.inner().extent;
    for (int i = 0; i < inner; ++i) any_odd |= walk.axes[i].stride[0] | walk.axes[i].stride[1];
    if (any_odd % 2 != 0) break;
    walk.axes[inner].extent /= 2;
    for (int i = 0; i < inner; ++i) {
      for (std::int64_t& stride : walk.axes[i].stride) stride /= 2;
    }
  }
  return args;
}

// Any pair of dtypes. Every thread takes the same branches.
struct ConvertKernel {
  TY_HOST_DEVICE void operator()(std::int64_t index) const {
    const std::int64_t i = first + index;
    // Each of these types holds its sources exactly, so there is still only one rounding.
    if (args.from_dtype == DType::kUint64) {
      Store(i, static_cast<const std::uint64_t*>(args.from)[i]);
    } else if (args.from_dtype < DType::kUint64) {
      Store(i, LoadAs<std::int64_t>(args.from_dtype, args.from, i));
    } else {
      Store(i, LoadAs<Complex<double>>(args.from_dtype, args.from, i));
    }
  }

  template <typename T>
  TY_HOST_DEVICE void Store(std::int64_t i, T value) const {
    StoreAs(args.to_dtype, args.to, i, value, args.saturate);
  }

  ConvertArgs args;
  std::int64_t first;
};

constexpr int kPackLength = 4;

template <typename To, typename From>
struct PackedConvertKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const Pack<From, kPackLength> in = from[i];
    Pack<To, kPackLength> out;
    for (int k = 0; k < kPackLength; ++k) out.elements[k] = Cast<To>(in.elements[k], saturate);
    to[i] = out;
  }

  Pack<To, kPackLength>* to;
  const Pack<From, kPackLength>* from;
  bool saturate;
};

// Queues as much as fits in aligned packs, and says how much that was.
template <typename To, typename From>
cudaError_t ConvertPacks(cudaStream_t stream, const ConvertArgs& args, std::int64_t& converted) {
  using Out = Pack<To, kPackLength>;
  using In = Pack<From, kPackLength>;
  const std::int64_t packs = args.count / kPackLength;
  if (packs == 0 || !IsAlignedFor<Out>(args.to) || !IsAlignedFor<In>(args.from)) return cudaSuccess;
  converted = packs * kPackLength;
  return Launch(stream, packs,
                PackedConvertKernel<To, From>{static_cast<Out*>(args.to),
                                              static_cast<const In*>(args.from), args.saturate});
}

}  // namespace

cudaError_t LaunchCopy(cudaStream_t stream, const CopyArgs& args) {
  const CopyArgs wide = InWidestUnits(args);
  return VisitWidth(wide.width, [&]<typename T>(T) {
    return Launch(stream, wide.walk.count(), CopyKernel<sizeof(T)>{wide});
  });
}

cudaError_t LaunchConvert(cudaStream_t stream, const ConvertArgs& args) {
  std::int64_t converted = 0;
  const bool from_float = args.from_dtype == DType::kFloat32;
  if (HasPackedConversion(args)) {
    const cudaError_t error =
        VisitDType(from_float ? args.to_dtype : args.from_dtype, [&]<typename T>(T) {
          if constexpr (kIsNarrowFloat<T> || std::is_same_v<T, double>) {
            return from_float ? ConvertPacks<T, float>(stream, args, converted)
                              : ConvertPacks<float, T>(stream, args, converted);
          } else {
            return cudaSuccess;
          }
        });
    if (error != cudaSuccess || converted == args.count) return error;
  }
  return Launch(stream, args.count - converted, ConvertKernel{args, converted});
}

}  // namespace tensoryard::cuda
