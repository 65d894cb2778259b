#pragma once

// Starts each RPC that outlasts its handler. Requests must stay valid until the call is done, as
// gRPC's do.

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "server/calls/typed_op.h"
#include "server/state.h"
#include "tensoryard/v1/service.pb.h"

namespace tensoryard::server {

using Context = grpc::CallbackServerContext;
using RunReactor = grpc::ServerBidiReactor<v1::RunRequest, v1::RunResponse>;
using ChunkReactor = grpc::ServerWriteReactor<v1::TensorChunk>;
using UploadReactor = grpc::ServerReadReactor<v1::UploadRequest>;
using SnapshotReactor = grpc::ServerBidiReactor<v1::SnapshotRequest, v1::SnapshotResponse>;
using UnaryReactor = grpc::ServerUnaryReactor;

RunReactor* StartRun(const Caller& caller, Context& context);
UnaryReactor* StartHold(const Caller& caller, Context& context,
                        const v1::HoldSessionRequest& request);

ChunkReactor* StartTypedOp(const Caller& caller, Context& context, TypedOp op);
ChunkReactor* StartDownload(const Caller& caller, Context& context,
                            const v1::DownloadRequest& request);
UnaryReactor* StartDownloadShared(const Caller& caller, Context& context,
                                  const v1::DownloadSharedRequest& request,
                                  v1::DownloadSharedResponse& response);

UnaryReactor* StartDelete(const Caller& caller, Context& context,
                          const v1::DeleteTensorRequest& request);
UnaryReactor* StartAwait(const Caller& caller, Context& context,
                         const v1::AwaitTensorsRequest& request);
SnapshotReactor* StartSnapshot(const Caller& caller, Context& context);

UploadReactor* StartUpload(const Caller& caller, Context& context, v1::UploadResponse& response);
UnaryReactor* StartUploadShared(const Caller& caller, Context& context,
                                const v1::UploadSharedRequest& request,
                                v1::UploadResponse& response);
UnaryReactor* StartPull(const Caller& caller, Context& context, const v1::PullRequest& request,
                        v1::UploadResponse& response);

}  // namespace tensoryard::server
