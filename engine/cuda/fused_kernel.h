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

// What one thread works on: `kLanes` neighbours along the inner axis. Every index into `nodes` is
// a constant, so they live in registers.
template <int kLanes>
struct Thread {
  const ElementwiseArgs& args;
  std::int64_t first;
  Walk<kMaxInputs>::Offsets at;
  Slot nodes[kMaxInputs + kMaxInstructions][kLanes];
};

// Loads an input whose lanes are adjacent and aligned.
template <int kNode, int kDType>
struct LoadPack {
  template <int kLanes>
  TY_HOST_DEVICE static void Run(Thread<kLanes>& thread) {
    using T = Element<kDType>;
    const T* start = static_cast<const T*>(thread.args.inputs[kNode].data) + thread.at.of[kNode];
    const auto pack = *reinterpret_cast<const Pack<T, kLanes>*>(start);
    for (int lane = 0; lane < kLanes; ++lane) thread.nodes[kNode][lane].Set(pack.elements[lane]);
  }
};

// Loads a strided or broadcast input, an element at a time.
template <int kNode, int kDType, bool kIsBroadcast>
struct Load {
  template <int kLanes>
  TY_HOST_DEVICE static void Run(Thread<kLanes>& thread) {
    using T = Element<kDType>;
    const T* start = static_cast<const T*>(thread.args.inputs[kNode].data) + thread.at.of[kNode];
    const std::int64_t stride = kIsBroadcast ? 0 : thread.args.walk.inner().stride[kNode];
    for (int lane = 0; lane < kLanes; ++lane) thread.nodes[kNode][lane].Set(start[lane * stride]);
  }
};

// Loads an input that is passed in the kernel's arguments.
template <int kNode, int kDType>
struct Constant {
  template <int kLanes>
  TY_HOST_DEVICE static void Run(Thread<kLanes>& thread) {
    Element<kDType> value;
    memcpy(&value, thread.args.inputs[kNode].value, sizeof(value));
    for (int lane = 0; lane < kLanes; ++lane) thread.nodes[kNode][lane].Set(value);
  }
};

template <int kNode, int kTo, int kFrom, int kOperand>
struct Convert {
  template <int kLanes>
  TY_HOST_DEVICE static void Run(Thread<kLanes>& thread) {
    TY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const Slot& from = thread.nodes[kOperand][lane];
      thread.nodes[kNode][lane].Set(Cast<Element<kTo>>(from.Get<Element<kFrom>>()));
    }
  }
};

// Applies an elementwise function to earlier nodes.
template <int kNode, int kFunction, int kDType, int... kOperands>
struct Apply {
  template <int kLanes>
  TY_HOST_DEVICE static void Run(Thread<kLanes>& thread) {
    using Function = scalar::FunctionWithId<static_cast<ScalarFunction>(kFunction)>;
    TY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      thread.nodes[kNode][lane].Set(
          Function::Apply(thread.nodes[kOperands][lane].template Get<Element<kDType>>()...));
    }
  }
};

// Stores the values in a dense, aligned output.
template <int kNode, int kDType>
struct Store {
  template <int kLanes>
  TY_HOST_DEVICE static void Run(Thread<kLanes>& thread) {
    using T = Element<kDType>;
    Pack<T, kLanes> pack;
    for (int lane = 0; lane < kLanes; ++lane)
      pack.elements[lane] = thread.nodes[kNode][lane].template Get<T>();
    *reinterpret_cast<Pack<T, kLanes>*>(static_cast<T*>(thread.args.out) + thread.first) = pack;
  }
};

// Stores the values at the positions that `out_walk` gives.
template <int kNode, int kDType>
struct StoreStrided {
  template <int kLanes>
  TY_HOST_DEVICE static void Run(Thread<kLanes>& thread) {
    using T = Element<kDType>;
    const Walk<1>& walk = thread.args.out_walk;
    T* start = static_cast<T*>(thread.args.out) + walk.Locate(thread.first).of[0];
    for (int lane = 0; lane < kLanes; ++lane)
      start[lane * walk.inner().stride[0]] = thread.nodes[kNode][lane].template Get<T>();
  }
};

// An elementwise kernel, which runs the stages in order. The last stage stores the values.
template <int kLanes, typename... Stages>
struct Kernel {
  struct Shared {};

  TY_HOST_DEVICE static void Run(const FusedArgs& args, std::int64_t block, Shared& /*shared*/) {
    LastPhase([&](int number) {
      const std::int64_t first = ((block * kBlockThreads) + number) * kLanes;
      if (first >= args.count) return;
      Thread<kLanes> thread = {args.expression, first, args.expression.walk.Locate(first), {}};
      (Stages::Run(thread), ...);
    });
  }
};

// A reduction kernel, whose terms are the values of node `kNode`. The stages compute `kLanes` terms
// at once, which is either one or a whole group.
template <int kReduction, int kDType, int kNode, int kLanes, typename... Stages>
struct Reducing {
  using T = Element<kDType>;
  using R = decltype(reducer::ReducerOf<static_cast<Reduction>(kReduction), T>());
  using Shared = BlockTotals<R>;
  static constexpr bool kHasGroups = true;

  template <int kCount>
  TY_HOST_DEVICE Pack<T, kCount> Evaluate(std::int64_t first) const {
    Thread<kCount> thread = {args.expression, first, args.expression.walk.Locate(first), {}};
    (Stages::Run(thread), ...);
    Pack<T, kCount> terms;
    for (int lane = 0; lane < kCount; ++lane)
      terms.elements[lane] = thread.nodes[kNode][lane].template Get<T>();
    return terms;
  }

  TY_HOST_DEVICE T At(std::int64_t index) const { return Evaluate<1>(index).elements[0]; }
  TY_HOST_DEVICE Pack<T, kGroupTerms> Group(std::int64_t index) const {
    if constexpr (kLanes == kGroupTerms) {
      return Evaluate<kLanes>(index);
    } else {
      Pack<T, kGroupTerms> group;
      TY_UNROLL
      for (int j = 0; j < kGroupTerms; ++j) group.elements[j] = At(index + (j * args.pass.inner));
      return group;
    }
  }

  TY_HOST_DEVICE static void Run(const FusedArgs& args, std::int64_t block, Shared& shared) {
    ReduceBlock<R>(args.pass, block, shared, [&](const Seat& seat) {
      return TotalOfShare<R>(args.pass, seat, Reducing{args});
    });
  }

  const FusedArgs& args;
};

}  // namespace fused
}  // namespace tensoryard::cuda
