#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace tensoryard {

// Refines a status code where callers need to tell its causes apart.
enum class ErrorKind : std::uint8_t {
  kNone,
  kType,             // INVALID_ARGUMENT: a dtype or an attribute's type is wrong.
  kLinearAlgebra,    // INVALID_ARGUMENT: a factorization cannot handle these values.
  kMemoryPressure,   // RESOURCE_EXHAUSTED: may fit once running work has finished.
  kNotFinite,        // INVALID_ARGUMENT: a session that checks for NaN and Inf found one.
  kVersionConflict,  // ABORTED: a name is not at the version that a change expects.
  kStorage,          // The data directory is full or damaged.
  kCancelled,        // CANCELLED: the session was asked to cancel this, and goes on.
  kShutDown,         // UNAVAILABLE: the daemon is stopping, so it is no use reconnecting.
  kQuotaPressure,    // RESOURCE_EXHAUSTED: may fit once the tenant's own running work has finished.
  kOutcomeUnknown,   // UNAVAILABLE: the session was lost during a change, which may have been made.
};

absl::Status WithKind(absl::Status status, ErrorKind kind);
ErrorKind KindOf(const absl::Status& status);

// Whether the error is a shortage of memory that may pass once other work has finished.
inline bool IsMemoryPressure(const absl::Status& status) {
  return KindOf(status) == ErrorKind::kMemoryPressure ||
         KindOf(status) == ErrorKind::kQuotaPressure;
}

// Puts "context: " before the message, keeping the code and the kind.
absl::Status WithContext(std::string_view context, const absl::Status& status);

// Makes a user's text safe for a message or a log line: quoted, escaped and of bounded length.
std::string Quoted(std::string_view text);

template <typename... Args>
absl::Status InvalidArgument(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

template <typename... Args>
absl::Status TypeError(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return WithKind(InvalidArgument(format, args...), ErrorKind::kType);
}

template <typename... Args>
absl::Status NotFound(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::NotFoundError(absl::StrFormat(format, args...));
}

template <typename... Args>
absl::Status ResourceExhausted(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::ResourceExhaustedError(absl::StrFormat(format, args...));
}

template <typename... Args>
absl::Status FailedPrecondition(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::FailedPreconditionError(absl::StrFormat(format, args...));
}

}  // namespace tensoryard

#define TY_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status ty_status = (expression); !ty_status.ok()) { \
      return ty_status;                                           \
    }                                                             \
  } while (false)

#define TY_JOIN_TOKENS(a, b) a##b
#define TY_JOIN(a, b) TY_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TY_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                               \
  if (!result.ok()) return std::move(result).status();      \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define TY_ASSIGN_OR_RETURN(target, expression) \
  TY_ASSIGN_OR_RETURN_VIA(TY_JOIN(ty_result_, __LINE__), target, expression)
