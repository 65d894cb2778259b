#pragma once

#include <grpcpp/client_context.h>

#include <string>

#include "proto/conversions.h"
#include "proto/transport.h"
#include "tensoryard/v1/service.grpc.pb.h"

namespace tensoryard::client {

using Stub = v1::TensorService::Stub;

// For a call that has finished.
inline absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
  if (status.ok()) return absl::OkStatus();
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto kind = trailers.find(wire::kErrorKindTrailer);
  return wire::MakeError(
      status.error_code(), status.error_message(),
      kind == trailers.end() ? "" : std::string_view(kind->second.data(), kind->second.size()));
}

// For the RPCs that a server answers at once.
template <typename Request, typename Response>
absl::StatusOr<Response> Ask(Stub& stub,
                             grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                          Response*),
                             const Request& request = {}) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
  Response response;
  absl::Status status = FromGrpc((stub.*method)(&context, request, &response), context);
  if (!status.ok()) return status;
  return response;
}

}  // namespace tensoryard::client
