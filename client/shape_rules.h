#pragma once

// The rules by which the client works out the shapes of an op's results. The daemon names each op's
// family, and has the last word: a rule never reports an error itself, but leaves a doubtful call
// to the daemon.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "engine/core/attributes.h"
#include "engine/core/shape.h"

namespace tensoryard::client {

// The parts of an op's call that its results' types depend on.
struct Question {
  std::string_view op;
  // Null for an operand whose type depends on the data.
  std::span<const TensorType* const> operands;
  const Attributes& attributes;
};

// What an op does with its first operand, which tells how much of a large one it touches.
enum class Access : std::uint8_t {
  kReadsAll,
  kViews,
  kViewsIfDense,
  kPicksSome,
  kAssigns,
};

class RuleInput;

// A shape rule that several ops share, such as that of the elementwise ops.
struct Family {
  // Returns null for a family that is newer than this client.
  static const Family* Find(std::string_view name);

  // Returns the shape that all the results have, or nullopt if the call is or may be wrong. The
  // operands' types must be known, and there must be as many as the op takes.
  std::optional<Shape> ShapeFor(const Question& question, const Attributes& defaults) const;

  std::string_view name;
  std::optional<Shape> (*rule)(const RuleInput& call);
  // The attributes whose values the rule reads.
  std::array<std::string_view, 4> reads = {};
  Access access = Access::kReadsAll;
};

}  // namespace tensoryard::client
