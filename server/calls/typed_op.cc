#include "server/calls/typed_op.h"

#include <string>

#include "engine/core/status.h"
#include "wire/conversions.h"

namespace tensoryard::server {
namespace {

// An unknown number goes on as text, for the op to refuse.
TypedOp WithDType(TypedOp op, v1::DType dtype) {
  if (dtype == v1::DTYPE_UNSPECIFIED) return op;
  const std::optional<DType> known = DTypeFromNumber(dtype);
  op.attributes->emplace_back("dtype", known ? std::string(Name(*known)) : std::to_string(dtype));
  return op;
}

}  // namespace

TypedOp AsOp(const v1::CallRequest& request) {
  TypedOp op = {.name = request.has_program() ? request.program() : request.op(),
                .options = &request.options(),
                .attributes = wire::FromWire(request.attributes()),
                .is_program = request.has_program()};
  for (const v1::Operand& operand : request.operands()) op.operands.push_back(&operand);
  if (request.target_case() == v1::CallRequest::TARGET_NOT_SET)
    op.attributes = InvalidArgument("the call needs an op or a program");
  if (request.has_program() && !request.attributes().empty())
    op.attributes = InvalidArgument("a program takes no attributes");
  return op;
}

TypedOp AsOp(const v1::DotRequest& request) {
  return WithDType({"dot", &request.options(), {&request.x(), &request.y()}}, request.dtype());
}

TypedOp AsOp(const v1::GemvRequest& request) {
  const double alpha = request.has_alpha() ? request.alpha() : request.alpha_imag() == 0 ? 1 : 0;
  TypedOp op = {"gemv",
                &request.options(),
                {&request.a(), &request.x()},
                Attributes{{"alpha", Complex<double>{alpha, request.alpha_imag()}},
                           {"beta", Complex<double>{request.beta(), request.beta_imag()}},
                           {"trans", request.trans()}}};
  if (request.has_y()) op.operands.push_back(&request.y());
  return WithDType(std::move(op), request.dtype());
}

TypedOp AsOp(const v1::SvdRequest& request) {
  TypedOp op = {"svd",
                &request.options(),
                {&request.a()},
                Attributes{{"compute_uv", !request.values_only()}}};
  // Each op refuses the other's attributes.
  if (request.full_matrices()) op.attributes->emplace_back("full_matrices", true);
  if (request.seed() != 0) op.attributes->emplace_back("seed", request.seed());
  if (request.has_rank()) {
    op.name = "truncated_svd";
    op.attributes->emplace_back("k", request.rank());
  }
  return op;
}

TypedOp AsOp(const v1::ConcatRequest& request) {
  TypedOp op = {"concat", &request.options(), {}, Attributes{{"axis", request.axis()}}};
  for (const v1::Operand& part : request.parts()) op.operands.push_back(&part);
  return op;
}

TypedOp AsOp(const v1::ConvertRequest& request) {
  return WithDType(
      {"convert", &request.options(), {&request.x()}, Attributes{{"saturate", request.saturate()}}},
      request.dtype());
}

TypedOp AsOp(const v1::CompressRequest& request) {
  TypedOp op = {
      "compress", &request.options(), {&request.x()}, Attributes{{"residual", request.residual()}}};
  if (!request.codec().empty()) op.attributes->emplace_back("codec", request.codec());
  if (request.has_tolerance()) op.attributes->emplace_back("tolerance", request.tolerance());
  if (request.has_t()) op.attributes->emplace_back("t", request.t());
  if (request.has_fraction()) op.attributes->emplace_back("fraction", request.fraction());
  return op;
}

TypedOp AsOp(const v1::DecompressRequest& request) {
  return {"decompress", &request.options(), {&request.blob()}};
}

}  // namespace tensoryard::server
