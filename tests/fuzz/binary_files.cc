// .npy, .npz, .safetensors, a sharded checkpoint and raw binary, perhaps compressed. The input
// changes a true file, so that it gets past the magic.

#include <fuzzer/FuzzedDataProvider.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "engine/core/element_cast.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/scipy_sparse.h"
#include "tests/fuzz/read_file.h"

namespace tensoryard::fuzz {
namespace {

const std::string kElements(24, '\x3f');

std::string TrueSafetensors() {
  std::string header = R"({"a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},)"
                       R"("b":{"dtype":"I64","shape":[3],"data_offsets":[24,48]},)"
                       R"("__metadata__":{"format":"pt"}})";
  header.resize(240, ' ');
  return std::string("\xf0\0\0\0\0\0\0\0", 8) + header + kElements + kElements;
}

std::string TrueNpz(bool deflate) {
  const auto send = [](formats::Sink sink, bool) {
    return sink(std::as_bytes(std::span(kElements)));
  };
  const std::array<formats::OutputArray, 2> arrays = {
      {{"a", {DType::kFloat32, {2, 3}}, send}, {"b", {DType::kInt64, {3}}, send}}};
  const MemoryFile archive("");
  formats::OutputFile output(std::fopen(archive.path().c_str(), "we"), "", "");
  Require(formats::WriteNpz(arrays, {{"format", "pt"}}, deflate, output));
  Require(output.Commit());
  return Require(Require(formats::InputFile::Open(archive.path()))->Text());
}

// Replaces some of the file's bytes, and gives whether the input asks for more such changes.
bool Change(std::string& file, FuzzedDataProvider& input) {
  const auto at = input.ConsumeIntegralInRange<std::size_t>(0, file.size());
  const std::string bytes = input.ConsumeRandomLengthString(64);
  file.replace(at, input.ConsumeBool() ? bytes.size() : input.ConsumeIntegral<std::uint8_t>(),
               bytes);
  return input.remaining_bytes() > 0;
}

// An archive's checksums would keep changed bytes from reaching this reader, so it gets arrays.
void ReadScipyArrays(FuzzedDataProvider& input) {
  const std::string format = input.PickValueInArray({"csr", "csc", "coo", "bsr", "dia"});
  formats::InputGroup archive;
  for (const std::string key : {"shape", "data", "indices", "indptr", "row", "col", "offsets"}) {
    TensorType type = {key == "data" ? input.PickValueInArray(kAllDTypes) : DType::kInt64};
    type.shape.resize(key == "data" ? input.ConsumeIntegralInRange(1, 3) : 1);
    for (std::int64_t& extent : type.shape) extent = input.ConsumeIntegralInRange(0, 3);
    const HostArray array = Require(HostArray::Allocate(type));
    for (std::int64_t i = 0; i < type.element_count(); ++i) {
      const auto small = input.ConsumeIntegralInRange<std::int64_t>(-1, 7);
      StoreAs(type.dtype, array.data.get(), i,
              small == 7 ? input.ConsumeIntegral<std::int64_t>() : small);
    }
    archive.members.push_back(formats::OpenedMember(key, formats::InMemory(array)));
  }
  const auto matrix = formats::ReadScipySparse(archive, format);
  if (!matrix.ok()) return RequireClear(matrix.status());
  ReadPacked(*matrix);
}

void ReadBinary(FuzzedDataProvider input) {
  if (input.ConsumeIntegralInRange(0, 3) == 3) return ReadScipyArrays(input);
  static const std::array<std::string, 4> true_files = {
      formats::NpyHeader({DType::kFloat32, {2, 3}}) + kElements, TrueSafetensors(), TrueNpz(false),
      TrueNpz(true)};
  formats::ReadOptions options;
  if (input.ConsumeIntegralInRange(0, 15) == 15) {
    options.dtype = input.PickValueInArray(kAllDTypes);
    options.shape = {input.ConsumeIntegral<std::int8_t>(), input.ConsumeIntegral<std::int64_t>()};
  }
  const formats::Compression compression = SomeCompression(input);
  const bool changes_packed_bytes = input.ConsumeBool();
  const bool is_shard = input.ConsumeIntegralInRange(0, 7) == 7;
  std::string file = input.PickValueInArray(true_files);
  if (changes_packed_bytes) file = Compressed(file, compression);
  while (Change(file, input)) continue;
  if (!changes_packed_bytes) file = Compressed(file, compression);
  if (!is_shard) return ReadAsFile(file, options);
  const MemoryFile first(file);
  const MemoryFile second(file);
  ReadAsFile(
      absl::StrCat(R"({"weight_map":{"a":")", first.name(), R"(","b":")", second.name(), R"("}})"),
      {});
}

}  // namespace
}  // namespace tensoryard::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tensoryard::fuzz::ReadBinary({data, size});
  return 0;
}
