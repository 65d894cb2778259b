#pragma once

#include <string>

#include "absl/status/status.h"
#include "engine/cpu/team.h"

namespace tensoryard::cpu {

// Checks that many threads can safely call OpenBLAS here, and hands its threading to our Team.
absl::Status SetUpBlas();

// Describes OpenBLAS's version and the kernels that it uses.
std::string BlasDescription();

// Sets how many threads BLAS and LAPACK may use. Every call to them is made while one of these is
// in scope.
class BlasThreads {
 public:
  // Allows one thread.
  BlasThreads();
  // Allows as many threads as `token` holds.
  explicit BlasThreads(const Team::Token& token);
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads();
};

}  // namespace tensoryard::cpu
