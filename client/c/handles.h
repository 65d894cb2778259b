#pragma once

// The sessions and arrays that C holds. A handle is a number that is never used twice, and not an
// address, so one that was freed or never set gives an error. Fortran copies handles freely.

#include <span>
#include <string>

#include "client/c/tensoryard.h"
#include "client/client.h"

namespace tensoryard::c_client {

struct OpenSession {
  client::Session session;
  // Where the caller's memory is put. Empty means the server's default.
  std::string device;
};

ty_session* NewHandle(OpenSession session);
ty_array* NewHandle(client::Array array);

absl::StatusOr<OpenSession> Find(const ty_session* handle);
absl::StatusOr<client::Array> Find(const ty_array* handle);

// These do nothing for a handle that is not in use.
void Release(const ty_session* handle);
void Release(const ty_array* handle);

}  // namespace tensoryard::c_client
