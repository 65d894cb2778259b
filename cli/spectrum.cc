#include "cli/spectrum.h"

#include <algorithm>

#include "cli/delivery.h"
#include "cli/terminal.h"
#include "client/ops.h"

namespace tensoryard::cli {
namespace {

absl::StatusOr<std::vector<double>> AsDoubles(const client::Array& array) {
  TY_ASSIGN_OR_RETURN(const client::Array wide, client::Convert(array, DType::kFloat64));
  TY_ASSIGN_OR_RETURN(const HostArray host, wide.Get());
  return std::vector(host.as<double>().begin(), host.as<double>().end());
}

// The squares of `all`, of which the first is the largest, add up to those of the whole matrix.
Spectrum WithShares(Spectrum spectrum, const std::vector<double>& all) {
  const auto squared = [&](double value) {
    return all[0] > 0 ? (value / all[0]) * (value / all[0]) : 0;
  };
  double total = 0;
  for (const double value : all) total += squared(value);
  for (const double value : spectrum.values)
    spectrum.shares.push_back(total > 0 ? squared(value) / total : 0);
  return spectrum;
}

}  // namespace

absl::StatusOr<client::Array> Centered(client::Array matrix) {
  TY_ASSIGN_OR_RETURN(const TensorType type, matrix.Type());
  if (type.rank() < 2) return InvalidArgument("--center needs a matrix, got %v", type);
  if (IsIntegerOrBool(type.dtype) || IsNarrowFloat(type.dtype)) {
    const DType wide = IsNarrowFloat(type.dtype) ? DType::kFloat32 : DType::kFloat64;
    TY_ASSIGN_OR_RETURN(matrix, client::Convert(matrix, wide));
  }
  // A mean that is large beside the spread is rounded coarsely. The second pass removes what that
  // leaves, which would otherwise show as a component.
  for (int pass = 0; pass < 2; ++pass) {
    TY_ASSIGN_OR_RETURN(const auto mean, client::Call("mean", {matrix},
                                                      {{"axes", IntList{-2}}, {"keepdims", true}}));
    TY_ASSIGN_OR_RETURN(const auto centered, client::Call("subtract", {matrix, mean[0].array}));
    matrix = centered[0].array;
  }
  return matrix;
}

absl::StatusOr<Spectrum> SpectrumOf(const client::Array& matrix, const client::Array& s) {
  Spectrum spectrum;
  TY_ASSIGN_OR_RETURN(spectrum.values, AsDoubles(s));
  TY_ASSIGN_OR_RETURN(const TensorType type, matrix.Type());
  std::vector<double> all = spectrum.values;
  if (std::ssize(all) < std::min(type.shape[0], type.shape[1])) {
    // The only singular value of one long row is the root of its sum of squares.
    TY_ASSIGN_OR_RETURN(const auto row,
                        client::Call("reshape", {&matrix, 1}, {{"shape", IntList{1, -1}}}));
    TY_ASSIGN_OR_RETURN(const client::Array norm, client::SingularValues(row[0].array));
    TY_ASSIGN_OR_RETURN(all, AsDoubles(norm));
  }
  return WithShares(std::move(spectrum), all);
}

absl::StatusOr<Spectrum> SparseSpectrumOf(const client::Array& packed, const SparseLayout& layout,
                                          bool centered, const client::Array& s) {
  Spectrum spectrum;
  TY_ASSIGN_OR_RETURN(spectrum.values, AsDoubles(s));
  const formats::OutputArray bytes = {.type = {DType::kUint8, {layout.byte_size()}},
                                      .send = std::bind_front(Receive, packed)};
  TY_ASSIGN_OR_RETURN(auto matrix, formats::SparseEntries::OfPacked(bytes, layout));
  matrix.SortByColumns();
  return WithShares(std::move(spectrum), {matrix.Norm(centered)});
}

std::string SpectrumAsBars(const Spectrum& spectrum, int columns) {
  constexpr std::size_t kMostBars = 16;
  const auto& [values, shares] = spectrum;
  const int width = std::clamp((columns - 40) / 2, 4, 28);
  Table rows = {{"", "VALUE", "", "VARIANCE", "SO FAR", ""}};
  double so_far = 0;
  for (std::size_t i = 0; i < std::min(values.size(), kMostBars); ++i) {
    so_far += shares[i];
    rows.push_back({absl::StrFormat("%2d", i + 1), absl::StrFormat("%.6g", values[i]),
                    Bar(values[i] / values[0], width), absl::StrFormat("%7.2f%%", 100 * shares[i]),
                    absl::StrFormat("%5.1f%%", 100 * so_far), Bar(so_far, width)});
  }
  std::string text = FormatTable(rows);
  if (values.size() > kMostBars)
    absl::StrAppendFormat(&text, "and %d more, down to %.3g\n", values.size() - kMostBars,
                          values.back());
  return text;
}

}  // namespace tensoryard::cli
