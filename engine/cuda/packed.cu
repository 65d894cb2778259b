// Triangles that are packed by columns.

#include "engine/cuda/array_kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

// Where an element lies in the packed array, or -1 if it is outside the triangle.
TY_HOST_DEVICE std::int64_t PackedPlace(const PackedArgs& args, std::int64_t row,
                                        std::int64_t column) {
  if (args.lower) return row < column ? -1 : (column * args.n) - (column * (column + 1) / 2) + row;
  return row > column ? -1 : (column * (column + 1) / 2) + row;
}

template <typename T>
struct PackedUpdateKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t row = i % args.n;
    const std::int64_t column = i / args.n;
    const std::int64_t at = PackedPlace(args, row, column);
    if (at < 0) return;
    static_cast<T*>(args.out)[at] =
        static_cast<const T*>(args.packed)[at] +
        (static_cast<const T*>(args.y)[column] * static_cast<const T*>(args.x)[row]);
  }

  PackedUpdateArgs args;
};

// The products of a whole square, by columns, with zeros outside the triangle.
template <typename T>
struct PackedTerms {
  using Term = std::conditional_t<std::is_integral_v<T>, std::int64_t, T>;
  static constexpr bool kHasGroups = true;

  TY_HOST_DEVICE Term Of(std::int64_t row, std::int64_t column) const {
    const std::int64_t at = PackedPlace(args, row, column);
    if (at < 0) return {};
    const T x = static_cast<const T*>(args.x)[args.transpose ? row : column];
    return Cast<Term>(
        row == column && args.has_unit_diagonal ? x : static_cast<const T*>(args.packed)[at] * x);
  }
  TY_HOST_DEVICE Term At(std::int64_t index) const { return Of(index % args.n, index / args.n); }
  TY_HOST_DEVICE Pack<Term, kGroupTerms> Group(std::int64_t index) const {
    Pack<Term, kGroupTerms> group;
    TY_UNROLL
    for (int j = 0; j < kGroupTerms; ++j) {
      group.elements[j] = Of((index % args.n) + (args.transpose ? j : 0),
                             (index / args.n) + (args.transpose ? 0 : j));
    }
    return group;
  }

  PackedProductArgs args;
};

template <typename T>
struct PackedProductKernel {
  using R = reducer::Sum<typename PackedTerms<T>::Term>;
  using Shared = BlockTotals<R>;

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    ReduceBlock<R>(pass, block, shared,
                   [&](const Seat& seat) { return TotalOfShare<R>(pass, seat, terms); });
  }

  ReducePass pass;
  PackedTerms<T> terms;
};

}  // namespace

cudaError_t LaunchPackedUpdate(cudaStream_t stream, const PackedUpdateArgs& args) {
  return VisitAccumulator(args.dtype, [&]<typename T>(T) {
    return Launch(stream, args.n * args.n, PackedUpdateKernel<T>{args});
  });
}

cudaError_t LaunchPackedProduct(cudaStream_t stream, const ReducePass& pass,
                                const PackedProductArgs& args) {
  return VisitAccumulator(args.dtype, [&]<typename T>(T) {
    return LaunchBlocks(stream, pass.blocks(), PackedProductKernel<T>{pass, {args}});
  });
}

}  // namespace tensoryard::cuda
