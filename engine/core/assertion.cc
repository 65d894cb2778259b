#include "engine/core/assertion.h"

#include <cstdio>
#include <cstdlib>

namespace tensoryard {

#ifdef TENSORYARD_SANITIZED
const bool assertions_are_on = true;
#else
const bool assertions_are_on = std::getenv("TENSORYARD_ASSERTIONS") != nullptr;
#endif

void FailAssertion(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace tensoryard
