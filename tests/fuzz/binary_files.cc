// .npy, .safetensors and raw binary. The input changes a true file, so that it gets past the magic.

#include <fuzzer/FuzzedDataProvider.h>

#include "formats/npy.h"
#include "tests/fuzz/read_file.h"

namespace tensoryard::fuzz {
namespace {

std::string TrueFile(FuzzedDataProvider& input) {
  const std::string elements(24, '\x3f');
  if (input.ConsumeBool()) return formats::NpyHeader({DType::kFloat32, {2, 3}}) + elements;
  std::string header = R"({"a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}})";
  header.resize(120, ' ');
  return std::string("\x78\0\0\0\0\0\0\0", 8) + header + elements;
}

void ReadBinary(FuzzedDataProvider input) {
  formats::ReadOptions options;
  if (input.ConsumeIntegralInRange(0, 15) == 15) {
    options.dtype = input.PickValueInArray(kAllDTypes);
    options.shape = {input.ConsumeIntegral<std::int8_t>(), input.ConsumeIntegral<std::int64_t>()};
  }
  std::string file = TrueFile(input);
  while (input.remaining_bytes() > 0) {
    const auto at = input.ConsumeIntegralInRange<std::size_t>(0, file.size());
    const std::string bytes = input.ConsumeRandomLengthString(64);
    file.replace(at, input.ConsumeBool() ? bytes.size() : input.ConsumeIntegral<std::uint8_t>(),
                 bytes);
  }
  ReadAsFile(file, options);
}

}  // namespace
}  // namespace tensoryard::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tensoryard::fuzz::ReadBinary({data, size});
  return 0;
}
