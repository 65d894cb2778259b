#pragma once

// Between the protocol's messages and the engine's tensors.

#include <string>
#include <string_view>

#include "server/state.h"
#include "tensoryard/v1/session.pb.h"

namespace tensoryard::server {

// Checks that the tensor has as many elements as its type says.
absl::StatusOr<TensorType> InlineType(const v1::Tensor& tensor);
void CopyInlineElements(const v1::Tensor& tensor, const TensorType& type, void* to);

// Queues the making of an inline tensor. A bad one gives a value that holds the error.
ValuePtr WriteInline(State& state, Session& session, v1::Tensor tensor, std::string_view device);

// The same for a scalar, which stays on the host.
ValuePtr WriteScalar(Session& session, const v1::Scalar& scalar);

absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(Session& session, const v1::TensorType& type,
                                                    std::string_view device);

// Queues the loading of a name.
ValuePtr LoadNamed(Session& session, const std::string& name);

// Of a tensor on the host: `count` elements, from the `first` in row-major order.
absl::Status CopyOut(State& state, const Tensor& tensor, std::int64_t first, std::int64_t count,
                     void* to);

const std::string& DeviceName(const Engine& engine, Placement placement);

}  // namespace tensoryard::server
