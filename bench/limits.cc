// What the machine can do at most, on all its cores: prints one JSON object with the bytes a second
// that it reads and that it copies, and its float32 operations a second.

#include <cstdint>

#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/limits.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::bench::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());

// Several streams at once keep more reads in flight than one does.
float Read(const float* from, std::int64_t count, int streams) {
  const std::int64_t length = count / streams;
  auto seen = hn::Zero(Floats());
  for (std::int64_t i = 0; i < length; i += 16) {
    for (int s = 0; s < streams; ++s)
      seen = hn::Or(seen, hn::Load(Floats(), from + (s * length) + i));
  }
  return hn::ReduceSum(Floats(), seen);
}

void Copy(float* to, const float* from, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    hn::Stream(hn::Load(Floats(), from + i), Floats(), to + i);
  }
  hwy::FlushStream();
}

// Returns how many operations it did. The chains are independent, and stay in registers.
double MultiplyAdd(std::int64_t steps, float* in_out) {
  constexpr int kChains = 12;
  const auto factor = hn::Set(Floats(), *in_out);
  hn::Vec<Floats> sums[kChains];
  for (int c = 0; c < kChains; ++c) sums[c] = hn::Iota(Floats(), c);
  for (std::int64_t i = 0; i < steps; ++i) {
    for (auto& sum : sums) sum = hn::MulAdd(factor, factor, sum);
  }
  for (const auto& sum : sums) *in_out += hn::ReduceSum(Floats(), sum);
  return 2.0 * kChains * kLanes * static_cast<double>(steps);
}

}  // namespace
}  // namespace tensoryard::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>

#include "engine/core/sizes.h"
#include "engine/cpu/host_limits.h"
#include "engine/cpu/team.h"
#include "engine/memory/host_pool.h"

namespace tensoryard::bench {
namespace {

HWY_EXPORT(Read);
HWY_EXPORT(Copy);
HWY_EXPORT(MultiplyAdd);

// Of all cores together, in their best round. `work(core)` returns how much it did.
double BestRate(cpu::Team& team, const std::function<double(int)>& work) {
  const cpu::Team::Token token(team);
  double best = 0;
  for (int round = 0; round < 7; ++round) {
    std::atomic<double> done = 0;
    const auto start = std::chrono::steady_clock::now();
    token.RunTogether(token.size(), [&](int core) { done += work(core); });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, done / taken.count());
  }
  return best;
}

void PrintLimits() {
  constexpr std::int64_t kBytes = 128 * kMiB;  // For each core.
  constexpr std::int64_t kCount = kBytes / sizeof(float);
  cpu::Team team(cpu::DetectHostLimits().cores);
  HostPool pool;
  std::byte* memory = pool.Allocate(2 * kBytes * team.size(), 0);
  if (memory == nullptr) std::abort();
  const auto array = [&](int i) { return reinterpret_cast<float*>(memory) + (i * kCount); };
  std::fill_n(array(0), 2 * kCount * team.size(), 1.0F);

  double read = 0;
  for (const int streams : {1, 4, 8}) {
    read = std::max(read, BestRate(team, [&](int core) {
                      *array((2 * core) + 1) =
                          HWY_DYNAMIC_DISPATCH(Read)(array(2 * core), kCount, streams);
                      return kBytes;
                    }));
  }
  const double copy = BestRate(team, [&](int core) {
    HWY_DYNAMIC_DISPATCH(Copy)(array((2 * core) + 1), array(2 * core), kCount);
    return kBytes;
  });
  const double operations = BestRate(
      team, [&](int core) { return HWY_DYNAMIC_DISPATCH(MultiplyAdd)(1 << 22, array(2 * core)); });
  std::printf("{\"read\": %g, \"copy\": %g, \"operations\": %g}\n", read, copy, operations);
  pool.Free(memory, 2 * kBytes * team.size());
}

}  // namespace
}  // namespace tensoryard::bench

int main() { tensoryard::bench::PrintLimits(); }
#endif
