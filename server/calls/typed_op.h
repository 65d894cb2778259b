#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/core/attributes.h"
#include "tensoryard/v1/operations.pb.h"

namespace tensoryard::server {

// A request, expressed as a call of a registered op or a stored program. It points into the
// request.
struct TypedOp {
  std::string_view name;
  const v1::CallOptions* options;
  std::vector<const v1::Operand*> operands;
  absl::StatusOr<Attributes> attributes = Attributes();
  bool is_program = false;
};

TypedOp AsOp(const v1::CallRequest& request);
TypedOp AsOp(const v1::DotRequest& request);
TypedOp AsOp(const v1::GemvRequest& request);
TypedOp AsOp(const v1::SvdRequest& request);
TypedOp AsOp(const v1::ConcatRequest& request);
TypedOp AsOp(const v1::ConvertRequest& request);
TypedOp AsOp(const v1::CompressRequest& request);
TypedOp AsOp(const v1::DecompressRequest& request);

}  // namespace tensoryard::server
