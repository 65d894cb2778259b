#include <cstring>
#include <type_traits>

#include "engine/core/element_cast.h"
#include "engine/cuda/array_kernels.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/locator.h"
#include "engine/cuda/moves.h"
#include "engine/cuda/widest_units.h"

namespace tensoryard::cuda {
namespace {

template <typename T>
struct Copier {
  using Unit = Pack<T, 1>;
  using Place = Located<std::int64_t, 2>;

  TY_HOST_DEVICE Place Find(std::int64_t i) const { return locate(i); }
  TY_HOST_DEVICE Unit Load(Place at) const { return static_cast<const Unit*>(from)[at.of[1]]; }
  TY_HOST_DEVICE void Store(Place at, Unit value) const {
    static_cast<Unit*>(to)[at.of[0]] = value;
  }

  void* to;
  const void* from;
  Locator<2> locate;
};

// Both sides are dense along an axis, but not along the same. A block passes a square through its
// shared memory, so that it reads and writes whole cache lines.
template <int kBytes>
struct TransposeKernel {
  using Unit = Pack<std::uint8_t, kBytes>;
  static constexpr int kSide = 32;
  struct Shared {
    // The spare column spreads each of the others over the banks.
    Unit tile[kSide][kSide + 1];
  };

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    // A GPU divides 32-bit numbers far faster, and no memory holds more tiles than they count.
    const auto tile = static_cast<std::uint32_t>(block);
    const auto across = static_cast<std::uint32_t>((columns.extent + kSide - 1) / kSide);
    const auto down = static_cast<std::uint32_t>((rows.extent + kSide - 1) / kSide);
    const std::int64_t first_column = std::int64_t{tile % across} * kSide;
    const std::int64_t first_row = std::int64_t{tile / across % down} * kSide;
    const Walk<2>::Offsets at = rest.walk.Locate(tile / across / down);
    EachThread([&](int thread) {
      const std::int64_t row = first_row + (thread % kSide);
      TY_UNROLL
      for (int pass = 0; pass < kSide; pass += kBlockThreads / kSide) {
        const int j = pass + (thread / kSide);
        if (row < rows.extent && first_column + j < columns.extent)
          shared.tile[j][thread % kSide] = static_cast<const Unit*>(
              rest.from)[at.of[1] + row + ((first_column + j) * columns.stride[1])];
      }
    });
    LastPhase([&](int thread) {
      const std::int64_t column = first_column + (thread % kSide);
      TY_UNROLL
      for (int pass = 0; pass < kSide; pass += kBlockThreads / kSide) {
        const int i = pass + (thread / kSide);
        if (column < columns.extent && first_row + i < rows.extent)
          static_cast<Unit*>(rest.to)[at.of[0] + column + ((first_row + i) * rows.stride[0])] =
              shared.tile[thread % kSide][i];
      }
    });
  }

  CopyArgs rest;          // Over the other axes.
  Walk<2>::Axis rows;     // Dense in `from`.
  Walk<2>::Axis columns;  // Dense in `to`.
};

// Shorter axes are not worth transposing in tiles.
constexpr std::int64_t kShortest = 12;

// A short outer axis along which `from` is dense would have all of it read once for each step.
void MoveShortDenseAxisLast(Walk<2>& walk) {
  if (walk.inner().stride[1] == 1 || walk.inner().stride[1] == 0) return;
  Walk<2>::Axis* const end = walk.axes + walk.rank;
  Walk<2>::Axis* const axis = std::find_if(walk.axes, end, [](const Walk<2>::Axis& each) {
    return each.stride[1] == 1 && each.extent < kShortest;
  });
  if (axis != end) std::rotate(axis, axis + 1, end);
}

// The axis along which `from` is dense, if it is worth transposing in tiles, or else -1.
int AxisToTranspose(const Walk<2>& walk) {
  if (walk.inner().stride[0] != 1 || walk.inner().stride[1] == 1 || walk.inner().stride[1] == 0 ||
      walk.inner().extent < kShortest)
    return -1;
  for (int axis = 0; axis < walk.rank - 1; ++axis) {
    if (walk.axes[axis].stride[1] == 1 && walk.axes[axis].extent >= kShortest) return axis;
  }
  return -1;
}

cudaError_t LaunchTranspose(cudaStream_t stream, const CopyArgs& args, int axis) {
  CopyArgs rest = {.width = args.width, .to = args.to, .from = args.from};
  rest.walk.Append({.extent = 1});
  for (int i = 0; i < args.walk.rank - 1; ++i) {
    if (i != axis) rest.walk.Append(args.walk.axes[i]);
  }
  return VisitWidth(args.width, [&]<typename T>(T) {
    const TransposeKernel<sizeof(T)> kernel = {rest, args.walk.axes[axis], args.walk.inner()};
    return LaunchBlocks(stream,
                        rest.walk.count() * CeilDiv(kernel.rows.extent, kernel.kSide) *
                            CeilDiv(kernel.columns.extent, kernel.kSide),
                        kernel);
  });
}

struct InlineCopyKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const { to[i] = bytes[i]; }

  std::uint8_t* to;
  std::uint8_t bytes[kLargestInlineCopy];
};

template <typename T>
struct SpectrumCopyKernel {
  using Unit = Pack<T, 1>;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    T value = static_cast<const Unit*>(args.from)[i].elements[0];
    const auto scale = static_cast<RealOf<T>>(args.scale);
    if constexpr (kIsComplex<T>) {
      const std::int64_t frequency = args.points == 0 ? -1 : i % ((args.points / 2) + 1);
      const bool is_real = frequency == 0 || 2 * frequency == args.points;
      value = {value.real * scale, is_real ? 0 : value.imag * (args.conjugates ? -scale : scale)};
    } else {
      value *= scale;
    }
    static_cast<Unit*>(args.to)[i] = {{value}};
  }

  SpectrumCopy args;
};

// Any pair of dtypes. Every thread takes the same branches.
struct ConvertKernel {
  TY_HOST_DEVICE void operator()(std::int64_t index) const {
    const std::int64_t i = first + index;
    // Each of these types holds its sources exactly, so there is still only one rounding.
    if (args.from_dtype == DType::kUint64) {
      Store(i, static_cast<const std::uint64_t*>(args.from)[i]);
    } else if (IsIntegerOrBool(args.from_dtype)) {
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

cudaError_t LaunchInlineCopy(cudaStream_t stream, void* to, const void* from, std::int64_t bytes) {
  InlineCopyKernel kernel = {static_cast<std::uint8_t*>(to), {}};
  std::memcpy(kernel.bytes, from, bytes);
  return Launch(stream, bytes, kernel);
}

cudaError_t LaunchSpectrumCopy(cudaStream_t stream, const SpectrumCopy& args) {
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    return Launch(stream, args.count, SpectrumCopyKernel<T>{args});
  });
}

cudaError_t LaunchCopy(cudaStream_t stream, const CopyArgs& args) {
  if (const int axis = AxisToTranspose(args.walk); axis >= 0)
    return LaunchTranspose(stream, args, axis);
  CopyArgs wide = args;
  MoveShortDenseAxisLast(wide.walk);
  wide.width *= JoinNeighbours(wide.walk, args.width, {0, args.to}, {1, args.from});
  return VisitWidth(wide.width, [&]<typename T>(T) {
    return LaunchMoves(stream, wide.walk.count(),
                       Copier<T>{wide.to, wide.from, Locator(wide.walk)});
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
