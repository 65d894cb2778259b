#pragma once

#include <string_view>
#include <vector>

#include "engine/core/attributes.h"
#include "tensoryard/v1/operations.pb.h"

namespace tensoryard::server {

// A typed request as a call of a registered op. It points into the request.
struct TypedOp {
  std::string_view name;
  const v1::CallOptions* options;
  std::vector<const v1::Operand*> operands;
  Attributes attributes;
};

TypedOp AsOp(const v1::DotRequest& request);
TypedOp AsOp(const v1::GemvRequest& request);
TypedOp AsOp(const v1::SvdRequest& request);
TypedOp AsOp(const v1::ConcatRequest& request);
TypedOp AsOp(const v1::ConvertRequest& request);
TypedOp AsOp(const v1::CompressRequest& request);
TypedOp AsOp(const v1::DecompressRequest& request);

}  // namespace tensoryard::server
