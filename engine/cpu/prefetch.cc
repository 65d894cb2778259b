#include "engine/cpu/prefetch.h"

namespace tensoryard::cpu {
namespace {

bool IsZen5OrLater() {
#ifdef __x86_64__
  // Of AMD's processors, Zen 5 is the first with this instruction.
  __builtin_cpu_init();
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512vp2intersect");
#else
  return false;
#endif
}

// Zen 5 gains from prefetching further ahead. On Zen 4, reading at four places is a tenth slower
// with as many bytes in flight as suit two.
constexpr ReadingHabits kOfZen5 = {
    .prefers_one_place = true, .fetches_lines_into_l1 = true, .bytes_ahead = {8192, 4096, 2048}};
constexpr ReadingHabits kOfOthers = {
    .prefers_one_place = false, .fetches_lines_into_l1 = false, .bytes_ahead = {8192, 2048, 512}};

}  // namespace

const ReadingHabits kReadingHabits = IsZen5OrLater() ? kOfZen5 : kOfOthers;

}  // namespace tensoryard::cpu
