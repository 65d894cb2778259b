#pragma once

// The kinds of change to a name, for the store, the server and the clients alike.

#include <cstdint>
#include <optional>

namespace tensoryard {

// The numbers are those of the protocol's ChangeRule.Kind.
enum class ChangeKind : std::uint8_t {
  kStore = 1,
  kAppend = 2,
  kAccumulate = 3,
  kDelete = 4,
  kAssign = 5,
  kRemoveRows = 6,
  kRename = 7,
  kDeleteAll = 8,
};

// What a kind of change takes besides the name.
struct ChangeOperands {
  bool values = false;
  // An index or a tensor of row numbers, which says what part of the name changes.
  bool part = false;
};

// Returns nothing for a number that is no kind.
constexpr std::optional<ChangeOperands> OperandsOf(ChangeKind kind) {
  switch (kind) {
    case ChangeKind::kStore:
    case ChangeKind::kAppend:
    case ChangeKind::kAccumulate: return ChangeOperands{.values = true};
    case ChangeKind::kAssign: return ChangeOperands{.values = true, .part = true};
    case ChangeKind::kRemoveRows: return ChangeOperands{.part = true};
    case ChangeKind::kDelete:
    case ChangeKind::kRename:
    case ChangeKind::kDeleteAll: return ChangeOperands{};
  }
  return std::nullopt;
}

constexpr bool TakesValues(ChangeKind kind) {
  return OperandsOf(kind).value_or(ChangeOperands{}).values;
}
constexpr bool TakesPart(ChangeKind kind) {
  return OperandsOf(kind).value_or(ChangeOperands{}).part;
}

constexpr std::optional<ChangeKind> ChangeKindFromNumber(int number) {
  const auto kind = static_cast<ChangeKind>(number);
  return static_cast<int>(kind) == number && OperandsOf(kind) ? std::optional(kind) : std::nullopt;
}

}  // namespace tensoryard
