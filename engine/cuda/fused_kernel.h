#pragma once

// The kernels that store or reduce one elementwise expression, as templates that are instantiated
// at run time. fused_plan.h names the instances.

#include "engine/backend/kernel_args.h"
#include "engine/backend/scalar_functions.h"
#include "engine/cuda/fused_args.h"

namespace tensoryard::cuda {

// Holds one element of any dtype.
struct alignas(16) Slot {
  unsigned char bytes[16];

  template <typename T>
  TY_HOST_DEVICE T Get() const {
    T value;
    memcpy(&value, bytes, sizeof(T));
    return value;
  }
  template <typename T>
  TY_HOST_DEVICE void Set(T value) {
    memcpy(bytes, &value, sizeof(T));
  }
};

namespace fused {

template <int kIndex, typename First, typename... Rest>
struct Nth : Nth<kIndex - 1, Rest...> {};
template <typename First, typename... Rest>
struct Nth<0, First, Rest...> {
  using Type = First;
};

template <int kDType>
using Element =
    typename Nth<kDType - 1, BoolByte, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                 std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, Float8E4M3, Float8E5M2,
                 Float16, BFloat16, float, double, Complex<float>, Complex<double>>::Type;

// What a kernel knows of its walks. The output's has no axes if the output is dense.
template <typename IndexType, int kInputAxes, int kOutputAxes>
struct Walks {
  using Index = IndexType;
  using Args = FusedArgsWith<kInputAxes + kOutputAxes>;
  static constexpr int kRank = kInputAxes;
  static constexpr int kOutRank = kOutputAxes;
};

// `kLaneCount` neighbours along the inner axis. Every index into `nodes` is a constant, so they
// live in registers.
template <typename W, int kLaneCount>
struct Strip : W {
  using Index = typename W::Index;
  static constexpr int kLanes = kLaneCount;

  TY_HOST_DEVICE void MoveTo(const typename W::Args& args, Index index) {
    first = index;
    at = Locate(args.axes, W::kRank, index);
  }

  Index first;
  Located<Index, kMaxInputs> at;
  Slot nodes[kMaxInputs + kMaxInstructions][kLanes];
};

// Loads an input whose lanes are adjacent and aligned.
template <int kNode, int kDType>
struct LoadPack {
  template <typename S>
  TY_HOST_DEVICE static void Run(const typename S::Args& args, S& strip) {
    using T = Element<kDType>;
    const T* start = static_cast<const T*>(args.inputs[kNode].data) + strip.at.of[kNode];
    const auto pack = *reinterpret_cast<const Pack<T, S::kLanes>*>(start);
    for (int lane = 0; lane < S::kLanes; ++lane) strip.nodes[kNode][lane].Set(pack.elements[lane]);
  }
};

// Loads a strided or broadcast input, an element at a time.
template <int kNode, int kDType, bool kIsBroadcast>
struct Load {
  template <typename S>
  TY_HOST_DEVICE static void Run(const typename S::Args& args, S& strip) {
    const auto* data = static_cast<const Element<kDType>*>(args.inputs[kNode].data);
    const auto stride =
        static_cast<typename S::Index>(kIsBroadcast ? 0 : args.axes[S::kRank - 1].stride[kNode]);
    for (int lane = 0; lane < S::kLanes; ++lane)
      strip.nodes[kNode][lane].Set(data[strip.at.of[kNode] + (lane * stride)]);
  }
};

// Loads an input that is passed in the kernel's arguments.
template <int kNode, int kDType>
struct Constant {
  template <typename S>
  TY_HOST_DEVICE static void Run(const typename S::Args& args, S& strip) {
    Element<kDType> value;
    memcpy(&value, args.inputs[kNode].value, sizeof(value));
    for (int lane = 0; lane < S::kLanes; ++lane) strip.nodes[kNode][lane].Set(value);
  }
};

template <int kNode, int kTo, int kFrom, int kOperand>
struct Convert {
  template <typename S>
  TY_HOST_DEVICE static void Run(const typename S::Args& /*args*/, S& strip) {
    TY_UNROLL
    for (int lane = 0; lane < S::kLanes; ++lane) {
      const Slot& from = strip.nodes[kOperand][lane];
      strip.nodes[kNode][lane].Set(Cast<Element<kTo>>(from.Get<Element<kFrom>>()));
    }
  }
};

// Applies an elementwise function to earlier nodes.
template <int kNode, int kFunction, int kDType, int... kOperands>
struct Apply {
  template <typename S>
  TY_HOST_DEVICE static void Run(const typename S::Args& /*args*/, S& strip) {
    using Function = scalar::FunctionWithId<static_cast<ScalarFunction>(kFunction)>;
    TY_UNROLL
    for (int lane = 0; lane < S::kLanes; ++lane) {
      strip.nodes[kNode][lane].Set(
          Function::Apply(strip.nodes[kOperands][lane].template Get<Element<kDType>>()...));
    }
  }
};

// The stages that compute the values of node `kNode`, in order.
template <int kNode, int kDType, typename... Stages>
struct Formula {
  using T = Element<kDType>;

  // Each stage runs on all the strips before the next does, so that their loads overlap.
  template <typename S, int kCount>
  TY_HOST_DEVICE static void Evaluate(const typename S::Args& args, S (&strips)[kCount]) {
    (RunStage<Stages>(args, strips), ...);
  }

  template <typename S>
  TY_HOST_DEVICE static T ValueIn(const S& strip, int lane) {
    return strip.nodes[kNode][lane].template Get<T>();
  }

 private:
  template <typename Stage, typename S, int kCount>
  TY_HOST_DEVICE static void RunStage(const typename S::Args& args, S (&strips)[kCount]) {
    TY_UNROLL
    for (int i = 0; i < kCount; ++i) Stage::Run(args, strips[i]);
  }
};

// An elementwise kernel. Each thread stores `kStrips` strips, which lie a block of strips apart.
template <typename W, typename F, int kLanes, int kStrips>
struct Storing {
  using Args = typename W::Args;
  using Index = typename W::Index;
  using T = typename F::T;
  struct Shared {};

  template <typename S>
  TY_HOST_DEVICE static void Store(const Args& args, const S& strip) {
    T* const out = static_cast<T*>(args.out);
    if constexpr (W::kOutRank == 0) {
      Pack<T, S::kLanes> pack;
      for (int lane = 0; lane < S::kLanes; ++lane) pack.elements[lane] = F::ValueIn(strip, lane);
      *reinterpret_cast<Pack<T, S::kLanes>*>(out + strip.first) = pack;
    } else {
      const auto* axes = args.axes + W::kRank;
      const Index start = Locate(axes, W::kOutRank, strip.first).of[0];
      const auto stride = static_cast<Index>(axes[W::kOutRank - 1].stride[0]);
      for (int lane = 0; lane < S::kLanes; ++lane)
        out[start + (lane * stride)] = F::ValueIn(strip, lane);
    }
  }

  // A strip that would pass `end` is computed from the first one's inputs, and is not stored.
  template <int kWidth, int kCount>
  TY_HOST_DEVICE static void StoreStrips(const Args& args, Index first, Index end) {
    constexpr Index kStep = kBlockThreads * kWidth;
    if (first >= end) return;
    Strip<W, kWidth> strips[kCount];
    TY_UNROLL
    for (int i = 0; i < kCount; ++i)
      strips[i].MoveTo(args, first + (i * kStep) < end ? first + (i * kStep) : first);
    F::Evaluate(args, strips);
    TY_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if (first + (i * kStep) < end) Store(args, strips[i]);
    }
  }

  TY_HOST_DEVICE static void Run(const Args& args, std::int64_t block, Shared& /*shared*/) {
    const auto count = static_cast<Index>(args.count);
    const Index in_strips = count & ~Index{kLanes - 1};
    LastPhase([&](int thread) {
      const Index strip = (static_cast<Index>(block) * kStrips * kBlockThreads) + thread;
      StoreStrips<kLanes, kStrips>(args, strip * kLanes, in_strips);
      // With more axes, the rows are whole numbers of strips.
      if constexpr (kLanes > 1 && W::kRank == 1 && W::kOutRank <= 1) {
        if (block == 0) StoreStrips<1, 1>(args, in_strips + thread, count);
      }
    });
  }
};

// A reduction kernel. With `kIsPacked`, each group of terms is one strip.
template <typename W, typename F, int kReduction, bool kIsPacked>
struct Reducing {
  using Args = typename W::Args;
  using Index = typename W::Index;
  using T = typename F::T;
  using R = decltype(reducer::ReducerOf<static_cast<Reduction>(kReduction), T>());
  using Shared = BlockTotals<R>;
  static constexpr bool kHasGroups = true;

  template <int kLanes, int kCount>
  TY_HOST_DEVICE Pack<T, kLanes * kCount> Terms(std::int64_t first) const {
    Strip<W, kLanes> strips[kCount];
    TY_UNROLL
    for (int i = 0; i < kCount; ++i)
      strips[i].MoveTo(args, static_cast<Index>(first) + (i * static_cast<Index>(args.pass.inner)));
    F::Evaluate(args, strips);
    Pack<T, kLanes * kCount> terms;
    TY_UNROLL
    for (int i = 0; i < kLanes * kCount; ++i)
      terms.elements[i] = F::ValueIn(strips[i / kLanes], i % kLanes);
    return terms;
  }

  TY_HOST_DEVICE T At(std::int64_t index) const { return Terms<1, 1>(index).elements[0]; }
  TY_HOST_DEVICE Pack<T, kGroupTerms> Group(std::int64_t index) const {
    return Terms<(kIsPacked ? kGroupTerms : 1), (kIsPacked ? 1 : kGroupTerms)>(index);
  }

  TY_HOST_DEVICE static void Run(const Args& args, std::int64_t block, Shared& shared) {
    ReduceBlock<R>(args.pass, block, shared, [&](const Seat& seat) {
      return TotalOfShare<R>(args.pass, seat, Reducing{args});
    });
  }

  const Args& args;
};

}  // namespace fused
}  // namespace tensoryard::cuda
