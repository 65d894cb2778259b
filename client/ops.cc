#include "client/ops.h"

#include <array>

namespace tensoryard::client {
namespace {

absl::StatusOr<Array> CallForOne(std::string_view op, std::span<const Array> operands,
                                 const Attributes& attributes = {}) {
  TY_ASSIGN_OR_RETURN(std::vector<Result> results, Call(op, operands, attributes));
  return std::move(results[0].array);
}

Attributes With(Attributes attributes, std::optional<DType> dtype) {
  if (dtype) attributes.emplace_back("dtype", std::string(Name(*dtype)));
  return attributes;
}

}  // namespace

absl::StatusOr<Array> Dot(const Array& x, const Array& y, std::optional<DType> dtype) {
  return CallForOne("dot", std::array{x, y}, With({}, dtype));
}

absl::StatusOr<Array> Matmul(const Array& a, const Array& b, std::optional<DType> dtype) {
  return CallForOne("matmul", std::array{a, b}, With({}, dtype));
}

absl::StatusOr<Array> Gemv(const Array& a, const Array& x, const GemvOptions& options) {
  std::vector<Array> operands = {a, x};
  if (options.y) operands.push_back(*options.y);
  return CallForOne("gemv", operands,
                    With({{"alpha", Complex<double>{options.alpha.real(), options.alpha.imag()}},
                          {"beta", Complex<double>{options.beta.real(), options.beta.imag()}},
                          {"trans", options.trans}},
                         options.dtype));
}

absl::StatusOr<SvdFactors> Svd(const Array& a, bool full_matrices) {
  TY_ASSIGN_OR_RETURN(const auto results, Call("svd", {&a, 1}, {{"full_matrices", full_matrices}}));
  return SvdFactors{.u = results[0].array, .s = results[1].array, .vh = results[2].array};
}

absl::StatusOr<SvdFactors> TruncatedSvd(const Array& a, std::int64_t k, std::int64_t seed) {
  TY_ASSIGN_OR_RETURN(const auto results,
                      Call("truncated_svd", {&a, 1}, {{"k", k}, {"seed", seed}}));
  return SvdFactors{.u = results[0].array, .s = results[1].array, .vh = results[2].array};
}

absl::StatusOr<Array> SingularValues(const Array& a) {
  return CallForOne("svd", {&a, 1}, {{"compute_uv", false}});
}

absl::StatusOr<Array> Add(const Array& a, const Array& b) {
  return CallForOne("add", std::array{a, b});
}

absl::StatusOr<Array> Concat(std::span<const Array> parts, std::int64_t axis) {
  return CallForOne("concat", parts, {{"axis", axis}});
}

absl::StatusOr<Array> Convert(const Array& x, DType dtype, bool saturate) {
  return CallForOne("convert", {&x, 1}, With({{"saturate", saturate}}, dtype));
}

absl::StatusOr<Array> Compress(const Array& x, const std::string& codec, Attributes settings) {
  settings.emplace_back("codec", codec);
  return CallForOne("compress", {&x, 1}, settings);
}

absl::StatusOr<Compressed> CompressWithResidual(const Array& x, const std::string& codec,
                                                Attributes settings) {
  settings.insert(settings.end(), {{"codec", codec}, {"residual", true}});
  TY_ASSIGN_OR_RETURN(const auto results, Call("compress", {&x, 1}, settings));
  return Compressed{.blob = results[0].array, .residual = results[1].array};
}

absl::StatusOr<Array> Decompress(const Array& blob) { return CallForOne("decompress", {&blob, 1}); }

}  // namespace tensoryard::client
