#pragma once

// What the client's calls on names have in common.

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/server_info.h"
#include "tensoryard/v1/tensor.pb.h"

namespace tensoryard::client {

// Protobuf would not parse text that is not UTF-8, and that would end the stream that carries it.
absl::Status CheckIsText(std::string_view text);

// The name is given apart, since some replies leave it out.
absl::StatusOr<StoredTensor> StoredFromWire(const std::string& name,
                                            const v1::StoredTensor& stored);

}  // namespace tensoryard::client
