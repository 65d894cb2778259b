#pragma once

// Conversions between the protocol's messages and the engine's tensors.

#include <string>
#include <string_view>

#include "server/state.h"
#include "tensoryard/v1/session.pb.h"

namespace tensoryard::server {

// Returns an inline tensor's type, after checking that it has as many elements as the type says.
absl::StatusOr<TensorType> InlineType(const v1::Tensor& tensor);
void CopyInlineElements(const v1::Tensor& tensor, const TensorType& type, void* to);

// Queues a step that makes a value from an inline tensor. A bad tensor gives a value that holds the
// error.
ValuePtr WriteInline(State& state, Session& session, v1::Tensor tensor, std::string_view device);

// Like WriteInline, for a scalar, which stays on the host.
ValuePtr WriteScalar(Session& session, const v1::Scalar& scalar);

absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(Session& session, const v1::TensorType& type,
                                                    std::string_view device);

// Queues the loading of a name.
ValuePtr LoadNamed(Session& session, const std::string& name);

// Copies `count` elements of a tensor on the host, in row-major order from number `first` on.
absl::Status CopyOut(State& state, const Tensor& tensor, std::int64_t first, std::int64_t count,
                     void* to);

const std::string& DeviceName(const Engine& engine, Placement placement);

}  // namespace tensoryard::server
