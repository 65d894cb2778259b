#pragma once

#include <cstdlib>
#include <iostream>

#include "absl/status/statusor.h"

namespace tensoryard::fuzz {

inline void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cout << status << '\n' << std::flush;
  std::abort();
}

template <typename T>
T Require(absl::StatusOr<T> outcome) {
  Require(outcome.status());
  return *std::move(outcome);
}

// Bad input may give any error but one that blames the daemon.
inline void RequireClear(const absl::Status& status) {
  if (absl::IsInternal(status) || absl::IsUnknown(status)) Require(status);
}

}  // namespace tensoryard::fuzz
