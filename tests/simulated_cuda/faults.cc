#include <cstdlib>
#include <map>

#include "engine/core/mutex.h"
#include "tests/simulated_cuda/internals.h"

namespace tensoryard::simulated_cuda {
namespace {

std::map<Fault, int> FaultFromEnvironment() {
  const char* name = std::getenv("SIMULATED_CUDA_FAULT");
  if (name == nullptr) return {};
  const std::map<std::string, Fault> faults = {{"kOldDriver", Fault::kOldDriver},
                                               {"kNoGpu", Fault::kNoGpu},
                                               {"kNoCufft", Fault::kNoCufft},
                                               {"kOutOfMemory", Fault::kOutOfMemory},
                                               {"kIllegalAddress", Fault::kIllegalAddress}};
  return {{faults.at(name), 0}};
}

Mutex script_mutex;
std::map<Fault, int> chances_to_skip ABSL_GUARDED_BY(script_mutex) = FaultFromEnvironment();
std::map<std::string, std::int64_t> call_counts ABSL_GUARDED_BY(script_mutex);
bool has_crashed ABSL_GUARDED_BY(script_mutex) = false;

}  // namespace

void Inject(Fault fault, int skipped) {
  const MutexLock lock(script_mutex);
  chances_to_skip[fault] = skipped;
}

bool IsPending(Fault fault) {
  const MutexLock lock(script_mutex);
  return chances_to_skip.contains(fault);
}

bool Strikes(Fault fault) {
  const MutexLock lock(script_mutex);
  const auto found = chances_to_skip.find(fault);
  if (found == chances_to_skip.end() || found->second-- > 0) return false;
  chances_to_skip.erase(found);
  has_crashed |= fault == Fault::kIllegalAddress;
  return true;
}

cudaError_t StickyError() {
  const MutexLock lock(script_mutex);
  return has_crashed ? cudaErrorIllegalAddress : cudaSuccess;
}

void CountCall(const char* routine, std::int64_t times) {
  const MutexLock lock(script_mutex);
  call_counts[routine] += times;
}

std::int64_t CallsTo(const std::string& routine) {
  const MutexLock lock(script_mutex);
  return call_counts[routine];
}

void Reset() {
  const MutexLock lock(script_mutex);
  chances_to_skip.clear();
  call_counts.clear();
  has_crashed = false;
}

}  // namespace tensoryard::simulated_cuda
