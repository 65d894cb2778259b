#include "engine/backend/thresholds.h"

#include <cstdlib>

namespace tensoryard {

std::atomic<bool> thresholds_are_low = std::getenv("TENSORYARD_LOW_THRESHOLDS") != nullptr;

}  // namespace tensoryard
