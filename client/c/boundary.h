#pragma once

// What every function of the C client does on the way in from C, and on the way back.

#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "client/c/tensoryard.h"
#include "engine/core/status.h"

namespace tensoryard::c_client {

// Runs `body`, and turns its error or its exception into a code and this thread's last message.
ty_status Guarded(absl::FunctionRef<absl::Status()> body) noexcept;

absl::Status CheckGiven(const void* pointer, std::string_view what);

// Returns the text, or fails if it is null or not UTF-8.
absl::StatusOr<std::string_view> TextFrom(const char* text, std::string_view what);

template <typename T>
absl::StatusOr<std::span<T>> ListFrom(T* items, int count, std::string_view what) {
  if (count < 0) return InvalidArgument("the number of %s is %d", what, count);
  if (count > 0) TY_RETURN_IF_ERROR(CheckGiven(static_cast<const void*>(items), what));
  return std::span(items, count);
}

// Checks the output pointers for the handles that a call makes, and sets the handles to null until
// the call succeeds.
template <typename Handle>
absl::StatusOr<std::span<Handle*>> ResultsAt(Handle** places, int count = 1) {
  TY_ASSIGN_OR_RETURN(const std::span<Handle*> results, ListFrom(places, count, "results"));
  for (Handle*& result : results) result = nullptr;
  return results;
}

}  // namespace tensoryard::c_client
