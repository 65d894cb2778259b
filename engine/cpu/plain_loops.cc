#include "engine/backend/scalar_functions.h"
#include "engine/cpu/scalar_loops.h"

namespace tensoryard::cpu {
namespace {

template <typename F, typename T>
void PlainLoop(void* out, const void* a, const void* b, const void* c, std::int64_t count) {
  using Result = decltype(F::Apply(T{}, T{}, T{}));
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<Result*>(out)[i] = F::Apply(
        static_cast<const T*>(a)[i], static_cast<const T*>(b)[i], static_cast<const T*>(c)[i]);
  }
}

}  // namespace

ScalarLoop PlainLoopFor(ScalarFunction function, DType dtype) {
  ScalarLoop loop = nullptr;
  scalar::AllFunctions::Visit(function, [&]<typename F>(F) {
    VisitDType(dtype, [&]<typename T>(T) {
      if constexpr (scalar::kComputesIn<F, T>) loop = PlainLoop<F, T>;
    });
  });
  return loop;
}

}  // namespace tensoryard::cpu
