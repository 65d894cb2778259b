#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "cli/spectrum.h"

namespace tensoryard::cli {
namespace {

// One chart of bars, 360 wide and 220 high.
class Panel {
 public:
  Panel(std::string& svg, double left, std::string_view title) : svg_(svg), left_(left) {
    absl::StrAppendFormat(
        &svg_, "<text x=\"%g\" y=\"26\" font-size=\"14\" font-weight=\"bold\">%s</text>\n", left,
        title);
  }

  // Heights are from 0 to 1.
  void Gridline(double height, std::string_view label) {
    absl::StrAppendFormat(&svg_,
                          "<path d=\"M%g %.1fh%g\" stroke=\"#ddd\"/><text x=\"%g\" y=\"%.1f\" "
                          "text-anchor=\"end\">%s</text>\n",
                          left_, Y(height), kWidth, left_ - 6, Y(height) + 4, label);
  }

  void Bars(const std::vector<double>& heights, std::string_view colour) {
    const double step = kWidth / static_cast<double>(heights.size());
    const double gap = step > 4 ? step / 10 : 0;
    absl::StrAppendFormat(&svg_, "<path fill=\"%s\" d=\"", colour);
    for (std::size_t i = 0; i < heights.size(); ++i) {
      absl::StrAppendFormat(&svg_, "M%.3f %gV%.1fh%.3fV%gz",
                            left_ + (step * static_cast<double>(i)) + gap, kBottom, Y(heights[i]),
                            step - (2 * gap), kBottom);
    }
    svg_ += "\"/>\n";
    const auto every =
        static_cast<std::size_t>(std::max(1.0, RoundStep(static_cast<double>(heights.size()) / 8)));
    for (std::size_t number = 1; number <= heights.size(); number = (number / every + 1) * every) {
      absl::StrAppendFormat(&svg_, "<text x=\"%.1f\" y=\"%g\" text-anchor=\"middle\">%d</text>\n",
                            left_ + (step * (static_cast<double>(number) - 0.5)), kBottom + 17,
                            number);
    }
  }

  // The least of 1, 2 and 5 times a power of ten that is at least `rough`.
  static double RoundStep(double rough) {
    const double power = std::pow(10, std::floor(std::log10(rough)));
    return power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
  }

 private:
  static constexpr double kWidth = 360;
  static constexpr double kBottom = 264;
  static double Y(double height) { return kBottom - (220 * std::clamp(height, 0.0, 1.0)); }

  std::string& svg_;
  const double left_;
};

}  // namespace

std::string SpectrumAsSvg(const Spectrum& spectrum) {
  std::string svg =
      "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 880 296\" "
      "font-family=\"sans-serif\" "
      "font-size=\"12\" fill=\"#333\">\n<rect width=\"880\" height=\"296\" fill=\"white\"/>\n";
  Panel values(svg, 64, "Singular values");
  const double largest =
      spectrum.values.empty() || !std::isnormal(spectrum.values[0]) ? 1 : spectrum.values[0];
  const double step = Panel::RoundStep(largest / 5);
  const int steps = static_cast<int>(std::ceil(largest / step));
  for (int i = 0; i <= steps; ++i)
    values.Gridline(1.0 * i / steps, absl::StrFormat("%g", i * step));
  std::vector<double> heights = spectrum.values;
  for (double& height : heights) height /= steps * step;
  if (!heights.empty()) values.Bars(heights, "#2b6cb0");

  Panel variance(svg, 500, "Variance explained so far");
  for (int percent = 0; percent <= 100; percent += 20)
    variance.Gridline(percent / 100.0, absl::StrCat(percent, "%"));
  std::partial_sum(spectrum.shares.begin(), spectrum.shares.end(), heights.begin());
  if (!heights.empty()) variance.Bars(heights, "#dd8a2e");
  return svg + "</svg>\n";
}

}  // namespace tensoryard::cli
