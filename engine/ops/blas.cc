// BLAS's routines under its names. They give new tensors, where BLAS changes its arguments.

#include <cmath>

#include "engine/ops/composer.h"
#include "engine/ops/multiply.h"

namespace tensoryard {
namespace {

// As a Python scalar does, alpha keeps the dtype unless it is of a higher kind.
Term Scaled(Composer& c, const Term& x, const Settings& settings) {
  const auto alpha = settings.Get<Complex<double>>("alpha");
  if (alpha == Complex<double>{1, 0}) return x;
  const bool is_whole = alpha.real == std::trunc(alpha.real) && std::abs(alpha.real) < 0x1p53;
  if (alpha.imag == 0 && is_whole && IsIntegerOrBool(x.dtype())) {
    const DType dtype = x.dtype() == DType::kBool ? DType::kInt64 : x.dtype();
    return c("multiply", {x, c.Convert(c.Index(static_cast<std::int64_t>(alpha.real)), dtype)});
  }
  const DType dtype =
      alpha.imag == 0 ? FloatFor(x.dtype()) : Promote(FloatFor(x.dtype()), DType::kComplex64);
  return c("multiply", {x, c.Scalar(alpha, dtype)});
}

void RequireSameShape(Composer& c, const Term& x, const Term& y) {
  if (x.shape() != y.shape())
    c.Fail(InvalidArgument("needs one shape, got %v and %v", x.type, y.type));
}

// BLAS's magnitude of a complex number, which is that of its real part plus that of its imaginary.
Term BlasMagnitudes(Composer& c, const Term& x) {
  if (!IsComplex(x.dtype()))
    return c("abs", {IsSignedInteger(x.dtype()) ? c.Convert(x, DType::kInt64) : x});
  return c("add", {c("abs", {c("real", {x})}), c("abs", {c("imag", {x})})});
}

Terms Scal(Composer& c, const Terms& x, const Settings& settings) {
  return {Scaled(c, x[0], settings)};
}

Terms Axpy(Composer& c, const Terms& x, const Settings& settings) {
  RequireSameShape(c, x[0], x[1]);
  return {c("add", {Scaled(c, x[0], settings), x[1]})};
}

absl::StatusOr<ResultTypes> CopyRule(OperandTypes operands, const Settings& /*settings*/) {
  return ResultTypes{operands[0]};
}

absl::StatusOr<Tensors> RunCopy(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Tensor copy, call.executor.Allocate(call.result_type()));
  TY_RETURN_IF_ERROR(call.expressions[0].EvaluateInto(call.executor, copy));
  return Tensors{copy};
}

Terms Swap(Composer& c, const Terms& x, const Settings& /*settings*/) {
  RequireSameShape(c, x[0], x[1]);
  return {x[1], x[0]};
}

Terms Asum(Composer& c, const Terms& x, const Settings& /*settings*/) {
  return {c("sum", {BlasMagnitudes(c, x[0])})};
}
Terms Nrm2(Composer& c, const Terms& x, const Settings& /*settings*/) {
  return {c("vector_norm", x)};
}
Terms Iamax(Composer& c, const Terms& x, const Settings& /*settings*/) {
  Term values = x[0];
  if (values.dtype() == DType::kComplex64) values = c.Convert(values, DType::kComplex128);
  Term magnitudes = BlasMagnitudes(c, values);
  // The magnitude of the least int64 fits only without a sign.
  if (IsSignedInteger(values.dtype())) magnitudes = c.Convert(magnitudes, DType::kUint64);
  const Term index = c("argmax", {magnitudes});
  if (x[0].dtype() != DType::kComplex128) return {index};
  // Where the two parts add up to infinity, their halves tell which is largest.
  const auto halved = [&](const char* part) {
    return c("multiply", {c("abs", {c(part, x)}), c.Scalar(0.5, DType::kFloat64)});
  };
  return {c("where", {c("isinf", {c("max", {magnitudes})}),
                      c("argmax", {c("add", {halved("real"), halved("imag")})}), index})};
}

template <bool kConjugates>
Terms Ger(Composer& c, const Terms& x, const Settings& settings) {
  c.RequireRank(x[0], 1, 1);
  c.RequireRank(x[1], 1, 1);
  // This is left pending, where the outer op would store it.
  const Term update = c("multiply", {c.Expand(Scaled(c, x[0], settings), 1),
                                     kConjugates ? c.Conjugated(x[1]) : x[1]});
  if (x.size() < 3) return {update};
  RequireSameShape(c, update, x[2]);
  return {c("add", {update, x[2]})};
}

absl::Status CheckPacked(const TensorType& packed, const TensorType& x) {
  if (x.rank() != 1) return InvalidArgument("needs rank 1, got %v", x);
  const std::int64_t n = x.shape[0];
  if (n < kGiB && packed.shape == Shape{n * (n + 1) / 2}) return absl::OkStatus();
  return InvalidArgument("%v is not the packed triangle for a vector of %d", packed, n);
}

absl::StatusOr<ResultTypes> SprRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(CheckPacked(operands[1], operands[0]));
  Composer c;
  const DType scaled = Scaled(c, Term(operands[0]), settings).dtype();
  return ResultTypes{TensorType{Promote(scaled, operands[1].dtype), operands[1].shape}};
}

absl::StatusOr<ResultTypes> TpmvRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(CheckPacked(operands[0], operands[1]));
  return ResultTypes{TensorType{Promote(operands[0].dtype, operands[1].dtype), operands[1].shape}};
}

// Brings the triangle and the vector into the dtype that products accumulate in, and runs a kernel.
absl::StatusOr<Tensors> RunPacked(const OpCall& call, const Tensor& triangle, const Tensor& vector,
                                  absl::FunctionRef<absl::Status(const PackedArgs&)> kernel) {
  const Executor& executor = call.executor;
  const DType dtype = AccumulatorFor(call.result_type().dtype);
  TY_ASSIGN_OR_RETURN(const Tensor packed, executor.Dense(triangle, dtype));
  TY_ASSIGN_OR_RETURN(const Tensor x, executor.Dense(vector, dtype));
  TY_ASSIGN_OR_RETURN(const Tensor out, executor.Allocate({dtype, call.result_type().shape}));
  PackedArgs args = {
      .dtype = dtype, .n = x.element_count(), .lower = call.settings.Get<bool>("lower")};
  TY_ASSIGN_OR_RETURN(args.packed, executor.Data(packed));
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(x));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(out));
  if (args.n > 0) TY_RETURN_IF_ERROR(kernel(args));
  return OneResult(executor.Dense(out, call.result_type().dtype));
}

absl::StatusOr<Tensors> RunSpr(const OpCall& call) {
  Composer c(call.executor);
  TY_ASSIGN_OR_RETURN(const Tensor scaled,
                      c.Stored(Scaled(c, c.Given(call.operands[0]), call.settings)));
  return RunPacked(call, call.operands[1], call.operands[0],
                   [&](const PackedArgs& args) -> absl::Status {
                     TY_ASSIGN_OR_RETURN(const Tensor y, call.executor.Dense(scaled, args.dtype));
                     TY_ASSIGN_OR_RETURN(const std::byte* data, call.executor.Data(y));
                     return call.executor.stream().PackedUpdate({args, data});
                   });
}

absl::StatusOr<Tensors> RunTpmv(const OpCall& call) {
  const Settings& settings = call.settings;
  Composer c(call.executor);
  const Term given = c.Given(call.operands[0]);
  TY_ASSIGN_OR_RETURN(const Tensor packed,
                      c.Stored(settings.Get<bool>("conjugate") ? c.Conjugated(given) : given));
  return RunPacked(call, packed, call.operands[1], [&](const PackedArgs& args) {
    return call.executor.stream().PackedProduct(
        {args, settings.Get<bool>("trans"), settings.Get<bool>("unit_diagonal")});
  });
}

}  // namespace

std::vector<Op> BlasOps() {
  const AttributeSpec alpha = Defaulted("alpha", Complex<double>{1, 0}, "The factor.");
  const AttributeSpec lower =
      Defaulted("lower", false, "The lower triangle is packed, and not the upper.");
  return {
      {.info = {"scal", "alpha * x.", {"x"}, {alpha}},
       .compose = Scal,
       .fuses = true,
       .family = "elementwise"},
      {.info = {"axpy", "alpha * x + y.", {"x", "y"}, {alpha}},
       .compose = Axpy,
       .fuses = true,
       .family = "same_shape"},
      {.info = {"copy", "A dense copy, which does not keep a view's source in memory.", {"x"}},
       .rule = CopyRule,
       .run = RunCopy,
       .fuses = true,
       .family = "elementwise"},
      {.info = {"swap", "y and x.", {"x", "y"}},
       .compose = Swap,
       .results = {"x", "y"},
       .family = "same_shape"},
      {.info = {"asum", "The sum of the magnitudes of the real and imaginary parts.", {"x"}},
       .compose = Asum,
       .fuses = true,
       .family = "reduction"},
      {.info = {"nrm2", "The Euclidean norm, without overflow.", {"x"}},
       .compose = Nrm2,
       .fuses = true,
       .family = "reduction"},
      {.info = {"iamax", "The index, from 0, of the largest term of asum.", {"x"}},
       .compose = Iamax,
       .fuses = true,
       .family = "extremum"},
      {.info = {"ger", "alpha * outer(x, y) + a.", {"x", "y", "a?"}, {alpha}},
       .compose = Ger<false>},
      {.info = {"geru", "As ger.", {"x", "y", "a?"}, {alpha}}, .compose = Ger<false>},
      {.info = {"gerc", "As ger, with y conjugated.", {"x", "y", "a?"}, {alpha}},
       .compose = Ger<true>},
      {.info = {"spr",
                "alpha * outer(x, x) + a, for a symmetric a whose triangle is packed by columns.",
                {"x", "packed"},
                {alpha, lower}},
       .rule = SprRule,
       .run = RunSpr},
      {.info = {"tpmv",
                "A triangular matrix, packed by columns, times x.",
                {"packed", "x"},
                {lower, Defaulted("trans", false, "Use its transpose."),
                 Defaulted("conjugate", false, "Use its conjugate."),
                 Defaulted("unit_diagonal", false, "Take its diagonal as ones.")}},
       .rule = TpmvRule,
       .run = RunTpmv},
  };
}

}  // namespace tensoryard
