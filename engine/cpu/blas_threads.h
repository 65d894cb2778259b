#pragma once

#include <string>

#include "absl/status/status.h"
#include "engine/cpu/team.h"

namespace tensoryard::cpu {

// Checks that many threads can safely call OpenBLAS here, and hands its threading to our Team.
absl::Status SetUpBlas();

// The version and the kernels in use.
std::string BlasDescription();

// Every BLAS or LAPACK call is made inside one of these, which says how many threads it may use.
class BlasThreads {
 public:
  // One thread.
  BlasThreads();
  // All that `token` stands for.
  explicit BlasThreads(const Team::Token& token);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();
};

}  // namespace tensoryard::cpu
