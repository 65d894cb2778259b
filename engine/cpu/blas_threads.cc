#include "engine/cpu/blas_threads.h"

#include <cblas.h>
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/core/status.h"
#include "engine/cpu/blas_kernels.h"

namespace tensoryard::cpu {
namespace {

thread_local const Team::Token* lent_token = nullptr;

// The jobs wait for one another, so they must all run at once. Any that the team cannot take,
// as from a call nested in a job, get threads of their own.
void RunBlasJobs(int /*sync*/, openblas_dojob_callback run, int count, std::size_t job_bytes,
                 void* jobs, int shared) {
  const auto job = [&](int i) { run(i, static_cast<std::byte*>(jobs) + (i * job_bytes), shared); };
  const Team::Token* token = std::exchange(lent_token, nullptr);
  if (token != nullptr && count <= token->size()) {
    token->RunTogether(count, job);
  } else {
    std::vector<std::jthread> others(count - 1);
    for (int i = 1; i < count; ++i) others[i - 1] = std::jthread(job, i);
    job(0);
  }
  lent_token = token;
}

}  // namespace

absl::Status SetUpBlas() {
  if (openblas_get_parallel() != OPENBLAS_OPENMP) {
    return FailedPrecondition(
        "needs the OpenMP build of OpenBLAS, whose thread count is per caller; found %s",
        openblas_get_config());
  }
  if (BlasUsesZen4Blocks()) TY_RETURN_IF_ERROR(CheckFitZen4Blocks(openblas_get_corename()));
  static std::once_flag once;
  std::call_once(once, [] {
    openblas_set_threads_callback_function(RunBlasJobs);
    // LLVM's OpenMP marks the process with this file when it starts, to notice a second copy of
    // itself, and removes it only in an exit handler, which the daemon never runs.
    omp_set_num_threads(omp_get_max_threads());
    shm_unlink(absl::StrCat("/__KMP_REGISTERED_LIB_", getpid(), "_", getuid()).c_str());
  });
  return absl::OkStatus();
}

std::string BlasDescription() {
  const std::string config = openblas_get_config();
  const std::size_t after_version = config.find(' ', config.find(' ') + 1);
  return absl::StrCat(config.substr(0, after_version), " (", openblas_get_corename(), ")");
}

BlasThreads::BlasThreads() { omp_set_num_threads(1); }

BlasThreads::BlasThreads(const Team::Token& token) {
  lent_token = &token;
  omp_set_num_threads(token.size());
}

BlasThreads::~BlasThreads() { lent_token = nullptr; }

}  // namespace tensoryard::cpu
