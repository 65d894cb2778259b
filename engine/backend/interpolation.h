#pragma once

#include "engine/backend/array_args.h"
#include "engine/backend/scalar_math.h"

namespace tensoryard {

// The value at `x` of the line through the knots and their values, which is level beyond its ends.
// `place` is how many knots are not greater than `x`.
TY_HOST_DEVICE double Interpolated(const SearchArgs& args, double x, std::int64_t place) {
  if (scalar::IsNan(x)) return x;
  if (place == 0) return args.values[0];
  const double* knots = static_cast<const double*>(args.sorted) + (place - 1);
  const double* values = args.values + (place - 1);
  if (place == args.length || x == knots[0]) return values[0];
  const double slope = (values[1] - values[0]) / (knots[1] - knots[0]);
  const double from_left = (slope * (x - knots[0])) + values[0];
  if (!scalar::IsNan(from_left)) return from_left;
  // Something is infinite, and the other end may still give an answer.
  return values[0] == values[1] ? values[0] : (slope * (x - knots[1])) + values[1];
}

}  // namespace tensoryard
