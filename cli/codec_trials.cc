#include "cli/codec_trials.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "cli/interruption.h"
#include "client/ops.h"
#include "engine/core/element_cast.h"
#include "formats/arrays.h"

namespace tensoryard::cli {
namespace {

struct KnownCodec {
  std::string_view name;
  bool is_lossy;
  std::string_view parameter;
};

constexpr std::array<KnownCodec, 14> kKnownCodecs = {{{"none", false},
                                                      {"lz4", false},
                                                      {"zstd", false},
                                                      {"zlib", false},
                                                      {"zfp", true, "tolerance"},
                                                      {"float16", true},
                                                      {"bfloat16", true},
                                                      {"float8", true},
                                                      {"int16", true},
                                                      {"int8", true},
                                                      {"uint8", true},
                                                      {"threshold", true, "t"},
                                                      {"bitmap", true, "t"},
                                                      {"flexible_threshold", true, "fraction"}}};

struct Magnitudes {
  double largest = 0;
  double root_mean_square = 0;
};

// Of real floats.
absl::StatusOr<Magnitudes> MagnitudesOf(const client::Array& x) {
  TY_ASSIGN_OR_RETURN(const TensorType type, x.Type());
  Magnitudes found;
  long double squares = 0;
  const auto add = [&](const void* element, std::int64_t, std::string&) {
    const long double value = std::abs(LoadAs<double>(type.dtype, element, 0));
    found.largest = std::max(found.largest, static_cast<double>(value));
    squares += value * value;
  };
  const formats::OutputArray source = {
      .type = type, .send = [&](formats::Sink sink, bool) { return x.GetPieces(sink); }};
  TY_RETURN_IF_ERROR(
      formats::SendAsText(source, false, add, [](auto) { return CheckNotInterrupted(); }));
  found.root_mean_square =
      static_cast<double>(std::sqrt(squares / std::max<std::int64_t>(type.element_count(), 1)));
  return found;
}

const AttributeValue* FindAttribute(const Attributes& attributes, std::string_view key) {
  const auto found = std::ranges::find(attributes, key, &Attributes::value_type::first);
  return found == attributes.end() ? nullptr : &found->second;
}

// Runs it twice, so that the time is not that of first touching the memory.
absl::StatusOr<client::Array> TimeOp(const client::Session& session, std::string_view op,
                                     const client::Array& x, const Attributes& attributes,
                                     double& seconds) {
  TY_RETURN_IF_ERROR(client::Call(op, {&x, 1}, attributes).status());
  TY_RETURN_IF_ERROR(session.Sync());
  TY_RETURN_IF_ERROR(session.StartProfile());
  TY_ASSIGN_OR_RETURN(const auto results, client::Call(op, {&x, 1}, attributes));
  TY_ASSIGN_OR_RETURN(const client::Profile profile, session.StopProfile());
  TY_RETURN_IF_ERROR(session.Sync());
  for (const auto& total : profile.totals) seconds += total.seconds;
  return results[0].array;
}

absl::Status Measure(const client::Session& session, const client::Array& x,
                     const Attributes& attributes, std::optional<Magnitudes>& of_x,
                     CodecTrial& trial) {
  const AttributeValue* named = FindAttribute(attributes, "codec");
  trial.codec = named == nullptr ? "zstd" : std::get<std::string>(*named);
  const auto* known = std::ranges::find(kKnownCodecs, trial.codec, &KnownCodec::name);
  Attributes own = {{"codec", trial.codec}};
  if (const AttributeValue* setting =
          known == kKnownCodecs.end() ? nullptr : FindAttribute(attributes, known->parameter)) {
    own.emplace_back(known->parameter, *setting);
    trial.setting = absl::StrCat(known->parameter, "=", FormatAttribute(*setting));
  }
  TY_ASSIGN_OR_RETURN(const TensorType type, x.Type());
  trial.original_bytes = type.byte_size();
  TY_ASSIGN_OR_RETURN(const client::Array blob,
                      TimeOp(session, "compress", x, own, trial.compress_seconds));
  TY_ASSIGN_OR_RETURN(const TensorType packed, blob.Type());
  trial.blob_bytes = packed.byte_size();
  TY_ASSIGN_OR_RETURN(const client::Array back,
                      TimeOp(session, "decompress", blob, {}, trial.decompress_seconds));
  if (!IsRealFloat(type.dtype) || (known != kKnownCodecs.end() && !known->is_lossy))
    return absl::OkStatus();

  if (!of_x) {
    TY_ASSIGN_OR_RETURN(of_x, MagnitudesOf(x));
  }
  TY_ASSIGN_OR_RETURN(const client::Array wide,
                      client::Convert(back, Promote(type.dtype, DType::kFloat32)));
  TY_ASSIGN_OR_RETURN(const auto difference, client::Call("subtract", std::array{x, wide}));
  TY_ASSIGN_OR_RETURN(const Magnitudes error, MagnitudesOf(difference[0].array));
  trial.largest_error = error.largest;
  if (error.largest > 0)
    trial.relative_error = error.root_mean_square / of_x.value_or(error).root_mean_square;
  return absl::OkStatus();
}

double ToTwoDigits(double value) {
  return std::strtod(absl::StrFormat("%.2g", value).c_str(), nullptr);
}

}  // namespace

absl::StatusOr<CodecTrial> TryCodec(const client::Session& session, const client::Array& x,
                                    const Attributes& attributes) {
  CodecTrial trial;
  std::optional<Magnitudes> of_x;
  TY_RETURN_IF_ERROR(Measure(session, x, attributes, of_x, trial));
  return trial;
}

absl::StatusOr<std::vector<CodecTrial>> TryAllCodecs(const client::Session& session,
                                                     const client::Array& x,
                                                     const Attributes& attributes) {
  TY_ASSIGN_OR_RETURN(const TensorType type, x.Type());
  std::optional<Magnitudes> of_x;
  if (IsRealFloat(type.dtype)) {
    TY_ASSIGN_OR_RETURN(of_x, MagnitudesOf(x));
  }
  const double typical = of_x && std::isnormal(of_x->root_mean_square) ? of_x->root_mean_square : 1;
  // The first of each name counts.
  Attributes settings = {{"codec", std::string()}};
  settings.insert(settings.end(), attributes.begin(), attributes.end());
  settings.insert(
      settings.end(),
      {{"tolerance", ToTwoDigits(typical / 1000)}, {"t", ToTwoDigits(typical)}, {"fraction", 0.1}});
  std::vector<CodecTrial> trials;
  for (const KnownCodec& codec : kKnownCodecs) {
    settings[0].second = std::string(codec.name);
    absl::Status status = Measure(session, x, settings, of_x, trials.emplace_back());
    if (!status.ok() && !absl::IsInvalidArgument(status)) return status;
    trials.back().refusal = status.message();
  }
  return trials;
}

std::vector<std::string> CodecNames() {
  std::vector<std::string> names(kKnownCodecs.size());
  std::ranges::transform(kKnownCodecs, names.begin(),
                         [](auto codec) { return std::string(codec.name); });
  return names;
}

}  // namespace tensoryard::cli
