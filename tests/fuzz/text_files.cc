// Delimited text under any options, Matrix Market, JSON, shard indexes and literals, perhaps
// compressed.

#include <fuzzer/FuzzedDataProvider.h>

#include "absl/strings/str_cat.h"
#include "formats/literal.h"
#include "tests/fuzz/read_file.h"

namespace tensoryard::fuzz {
namespace {

formats::ReadOptions SomeOptions(FuzzedDataProvider& input) {
  formats::ReadOptions options;
  const auto chosen = input.ConsumeIntegral<std::uint8_t>();
  if ((chosen & 1) != 0)
    options.separator = input.PickValueInArray({',', ';', '\t', ' ', '#', 'e'});
  if ((chosen & 2) != 0) options.decimal = input.PickValueInArray({',', '.'});
  if ((chosen & 4) != 0) options.header = input.ConsumeBool();
  if ((chosen & 8) != 0) options.skip_lines = input.ConsumeIntegralInRange(1, 3);
  if ((chosen & 12) == 12) options.skip_footer = input.ConsumeIntegralInRange(0, 2);
  if ((chosen & 16) != 0) options.gaps = 0;
  if ((chosen & 32) != 0)
    options.columns = {input.PickValueInArray({"a", "1", "2", "2-", "1-3", "", "-"})};
  if ((chosen & 64) != 0) options.comments = input.PickValueInArray({"", "#", "%;"});
  options.skips_empty_rows = (chosen & 128) != 0;
  return options;
}

void ReadText(FuzzedDataProvider input) {
  const int kind = input.ConsumeIntegralInRange(0, 7);
  if (kind == 0)
    return RequireClear(formats::ParseLiteral(input.ConsumeRemainingBytesAsString()).status());
  const formats::ReadOptions options = SomeOptions(input);
  std::string start;
  if (kind == 1) {
    start = absl::StrCat(
        "%%MatrixMarket matrix ", input.PickValueInArray({"array ", "coordinate "}),
        input.PickValueInArray({"real ", "integer ", "unsigned-integer ", "complex ", "pattern "}),
        input.PickValueInArray({"general", "symmetric", "skew-symmetric", "hermitian"}), "\n");
  }
  if (kind == 2) start = R"({"dtype":"complex64","values":)";
  if (kind == 3) start = R"({"weight_map":{"a":)";
  // Random text seldom makes a table with labels, which has rules of its own for the lines below.
  if (kind == 4)
    start = input.PickValueInArray({",x,y\na,1,2\n", "x y\n01 1 2\n", "a,1,2\nb,3.5,4.5\n"});
  const formats::Compression compression = SomeCompression(input);
  ReadAsFile(Compressed(start + input.ConsumeRemainingBytesAsString(), compression), options);
}

}  // namespace
}  // namespace tensoryard::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tensoryard::fuzz::ReadText({data, size});
  return 0;
}
