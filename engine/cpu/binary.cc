#include <cstddef>

#include "engine/backend/binary_functions.h"
#include "engine/cpu/converter.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/row_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/binary.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

template <typename Function, typename T>
void BinaryLoop(void* HWY_RESTRICT out, const void* a, const void* b, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<T*>(out)[i] =
        ApplyBinary<Function>(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
  }
}

// Narrow floats use the float32 loop.
auto* SelectBinaryLoop(BinaryFunction function, DType dtype) {
  return VisitBinaryFunction(function, [&]<typename Function>(Function) {
    return VisitDType(dtype, []<typename T>(T) {
      return &BinaryLoop<Function, std::conditional_t<kIsNarrowFloat<T>, float, T>>;
    });
  });
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {
namespace {

HWY_EXPORT(SelectBinaryLoop);

// One operand's elements for `count` steps of the walk: in place if dense, else put in `scratch`.
const void* DenseBlock(const BinaryArgs& args, int operand, std::int64_t first, std::int64_t count,
                       CpuStream::Scratch& scratch) {
  const std::int64_t width = ItemSize(args.dtype);
  const std::int64_t stride = args.walk.inner().stride[operand];
  const auto* base = static_cast<const std::byte*>(operand == 0 ? args.a : args.b);
  const std::byte* block = scratch.bytes;
  std::byte* next = scratch.bytes;
  args.walk.ForEachRun(first, count, [&](Walk<2>::Offsets at, std::int64_t run) {
    const std::byte* from = base + (at.of[operand] * width);
    if (run == count && stride == 1) {
      block = from;
    } else {
      CopyStrided(width, run, next, 1, from, stride);
      next += run * width;
    }
  });
  return block;
}

}  // namespace

absl::Status CpuStream::Binary(const BinaryArgs& args) {
  auto* const loop = HWY_DYNAMIC_DISPATCH(SelectBinaryLoop)(args.function, args.dtype);
  return Produce(args.out, args.walk.count(), ItemSize(args.dtype),
                 [&](std::int64_t first, std::int64_t count, void* out) {
                   Scratch gathered[2];
                   const void* a = DenseBlock(args, 0, first, count, gathered[0]);
                   const void* b = DenseBlock(args, 1, first, count, gathered[1]);
                   if (!IsNarrowFloat(args.dtype)) return loop(out, a, b, count);
                   alignas(64) float wide[3][kBlock];
                   const Converter widen(DType::kFloat32, args.dtype);
                   widen(wide[0], a, count);
                   widen(wide[1], b, count);
                   loop(wide[2], wide[0], wide[1], count);
                   Converter(args.dtype, DType::kFloat32)(out, wide[2], count);
                 });
}

}  // namespace tensoryard::cpu
#endif
