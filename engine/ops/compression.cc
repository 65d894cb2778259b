#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/codec/codec.h"
#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

struct Choice {
  const codec::Codec* codec;
  double parameter = 0;
};

absl::StatusOr<Choice> ChosenCodec(const Settings& settings) {
  Choice choice{};
  TY_ASSIGN_OR_RETURN(choice.codec, codec::FindCodec(settings.Get<std::string>("codec")));
  for (const std::string_view name : {"t", "tolerance", "fraction"}) {
    const auto* value = settings.Find<double>(name);
    if ((value != nullptr) != (name == choice.codec->parameter)) {
      return InvalidArgument("codec %s %s the attribute %s", choice.codec->name,
                             value == nullptr ? "needs" : "does not take", name);
    }
    if (value != nullptr) choice.parameter = *value;
  }
  return choice;
}

ResultNames CompressResults(ResultNames all, const Settings& settings) {
  return all.first(settings.Get<bool>("residual") ? 2 : 1);
}

absl::StatusOr<ResultTypes> CompressRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const Choice choice, ChosenCodec(settings));
  TY_RETURN_IF_ERROR(codec::CheckSettings(*choice.codec, operands[0].dtype, choice.parameter));
  if (!settings.Get<bool>("residual")) return ResultTypes{std::nullopt};
  return ResultTypes{std::nullopt, operands[0]};
}

absl::StatusOr<Tensors> RunCompress(const OpCall& call) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Choice choice, ChosenCodec(call.settings));
  TY_ASSIGN_OR_RETURN(const Tensor blob,
                      codec::Compress(call.executor, *choice.codec, x, choice.parameter));
  if (!call.settings.Get<bool>("residual")) return Tensors{blob};
  if (!choice.codec->lossy) {
    TY_ASSIGN_OR_RETURN(const Tensor zeros, call.executor.Zeros(x.type()));
    return Tensors{blob, zeros};
  }
  TY_ASSIGN_OR_RETURN(const Tensor decoded, codec::Decompress(call.executor, blob));
  TY_ASSIGN_OR_RETURN(const Tensor residual,
                      call.executor.Binary(ScalarFunction::kSubtract, x, decoded));
  return Tensors{blob, residual};
}

absl::StatusOr<ResultTypes> DecompressRule(OperandTypes operands, const Settings& /*settings*/) {
  const TensorType& blob = operands[0];
  if (blob.dtype == DType::kUint8 && blob.rank() == 1) return ResultTypes{std::nullopt};
  return WithKind(InvalidArgument("needs a blob, which is a vector of uint8, got %v", blob),
                  blob.dtype == DType::kUint8 ? ErrorKind::kNone : ErrorKind::kType);
}

absl::StatusOr<Tensors> RunDecompress(const OpCall& call) {
  return OneResult(codec::Decompress(call.executor, call.operands[0]));
}

}  // namespace

std::vector<Op> CompressionOps() {
  constexpr AttributeType kFloat = AttributeType::kFloat;
  const std::string codecs = absl::StrJoin(
      codec::AllCodecs(), ", ", [](std::string* out, const auto& codec) { *out += codec.name; });
  const std::string host_note = "Lossless codecs, zfp, index lists and checksums run on the host.";
  return {
      {.info = {.name = "compress",
                .summary = "Packs a tensor into a blob: a vector of uint8 that describes itself.",
                .operands = {"x"},
                .attributes =
                    {Defaulted("codec", std::string("zstd"), absl::StrCat("One of ", codecs, ".")),
                     Optional("tolerance", kFloat, "For zfp: the largest absolute error."),
                     Optional("t", kFloat, "For threshold and bitmap: the magnitude that is sent."),
                     Optional("fraction", kFloat,
                              "For flexible_threshold: the share of values to send."),
                     Defaulted("residual", false, "Also give x minus what the blob decodes to.")},
                .host_note = host_note},
       .rule = CompressRule,
       .run = RunCompress,
       .results = {"blob", "residual"},
       .chosen_results = CompressResults},
      {.info = {.name = "decompress",
                .summary = "The tensor in a blob.",
                .operands = {"blob"},
                .host_note = host_note},
       .rule = DecompressRule,
       .run = RunDecompress},
  };
}

}  // namespace tensoryard
