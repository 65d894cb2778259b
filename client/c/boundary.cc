#include "client/c/boundary.h"

#include <utf8_validity.h>

#include <array>
#include <cfenv>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"

namespace tensoryard::c_client {
namespace {

// It has a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 2048> last_error = {};

ty_status Fail(ty_status code, std::string_view message) {
  const std::size_t length =
      utf8_range::SpanStructurallyValid(message.substr(0, last_error.size() - 1));
  last_error[message.copy(last_error.data(), length)] = '\0';
  return code;
}

ty_status CodeOf(const absl::Status& status) {
  switch (KindOf(status)) {
    case ErrorKind::kType: return TY_WRONG_DTYPE;
    case ErrorKind::kLinearAlgebra: return TY_LINEAR_ALGEBRA;
    case ErrorKind::kNotFinite: return TY_NOT_FINITE;
    case ErrorKind::kVersionConflict: return TY_VERSION_CONFLICT;
    case ErrorKind::kStorage: return TY_STORAGE_ERROR;
    case ErrorKind::kCancelled: return TY_CANCELLED;
    case ErrorKind::kOutcomeUnknown: return TY_OUTCOME_UNKNOWN;
    default: break;
  }
  using enum absl::StatusCode;
  switch (status.code()) {
    case kInvalidArgument:
    case kUnimplemented: return TY_INVALID_ARGUMENT;
    case kOutOfRange: return TY_OUT_OF_RANGE;
    case kNotFound: return TY_NOT_FOUND;
    case kResourceExhausted: return TY_OUT_OF_MEMORY;
    case kDeadlineExceeded: return TY_TIMED_OUT;
    case kUnavailable:
    case kCancelled: return TY_DISCONNECTED;
    case kPermissionDenied:
    case kUnauthenticated: return TY_PERMISSION_DENIED;
    default: return TY_FAILED;
  }
}

}  // namespace

ty_status Guarded(absl::FunctionRef<absl::Status()> body) noexcept {
  // Simulations often trap floating-point exceptions, or report their flags. gRPC raises some, here
  // and on the threads that it starts from here, which inherit the traps.
  std::fenv_t callers_environment;
  std::feholdexcept(&callers_environment);
  const absl::Cleanup restore = [&] { std::fesetenv(&callers_environment); };
  try {
    const absl::Status status = body();
    return status.ok() ? TY_OK : Fail(CodeOf(status), status.message());
  } catch (const std::bad_alloc&) {
    return Fail(TY_OUT_OF_MEMORY, "this process has run out of memory");
  } catch (const std::exception& error) {
    return Fail(TY_FAILED, error.what());
  }
}

absl::Status CheckGiven(const void* pointer, std::string_view what) {
  return pointer != nullptr ? absl::OkStatus() : InvalidArgument("got NULL for the %s", what);
}

absl::StatusOr<std::string_view> TextFrom(const char* text, std::string_view what) {
  TY_RETURN_IF_ERROR(CheckGiven(text, what));
  const std::string_view view = text;
  if (utf8_range::IsStructurallyValid(view)) return view;
  return InvalidArgument("the %s '%s' is not UTF-8", what, absl::CHexEscape(view.substr(0, 120)));
}

}  // namespace tensoryard::c_client

const char* ty_last_error() { return tensoryard::c_client::last_error.data(); }

const char* ty_version() { return TENSORYARD_VERSION; }
