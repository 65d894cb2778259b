#include "engine/cpu/blas_kernels.h"

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "engine/core/status.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tensoryard::cpu {

bool BlasUsesZen4Blocks() {
#ifdef __x86_64__
  if (!__builtin_cpu_is("amd") || !__builtin_cpu_supports("avx512f")) return false;
  unsigned caches[4] = {};
  __get_cpuid(0x80000006, &caches[0], &caches[1], &caches[2], &caches[3]);
  const unsigned l3_kib = (caches[3] >> 18) * 512;
  unsigned l2_kib = 0;
  const char* given = std::getenv("OPENBLAS_L2_SIZE");
  if (given == nullptr || !absl::SimpleAtoi(given, &l2_kib) || l2_kib == 0)
    l2_kib = caches[2] >> 16;
  return l2_kib == 1024 && l3_kib % 32768 == 0;
#else
  return false;
#endif
}

absl::Status CheckFitZen4Blocks(std::string_view kernels) {
  for (const char* fit : {"Nehalem", "Sandybridge", "SkylakeX", "Cooperlake", "SapphireRapids"}) {
    if (kernels == fit) return absl::OkStatus();
  }
  return FailedPrecondition(
      "OpenBLAS's %s kernels corrupt memory on this processor; unset OPENBLAS_CORETYPE", kernels);
}

}  // namespace tensoryard::cpu
