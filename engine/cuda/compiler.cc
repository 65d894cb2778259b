#include "engine/cuda/compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "engine/core/status.h"

namespace tensoryard::cuda {
namespace {

struct Header {
  const char* name;
  const char* text;
};

// The build embeds fused_kernel.h and what it includes.
constexpr Header kHeaders[] = {
#include "embedded_headers.inc"
};

constexpr const char* kSource = R"(
#include "engine/cuda/standard_library.cuh"
#include "engine/cuda/fused_kernel.h"
using namespace tensoryard::cuda::fused;
using Chosen = %s;
extern "C" __global__ void __launch_bounds__(tensoryard::cuda::kBlockThreads)
    %s(const __grid_constant__ Chosen::Args args) {
  __shared__ Chosen::Shared shared;
  Chosen::Run(args, blockIdx.x, shared);
})";

absl::Status Check(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("NVRTC failed: ", nvrtcGetErrorString(result)));
}

template <typename Size, typename Get>
absl::StatusOr<std::string> OutputOf(nvrtcProgram program, Size size, Get get) {
  std::size_t bytes = 0;
  TY_RETURN_IF_ERROR(Check(size(program, &bytes)));
  std::string output(bytes, '\0');
  TY_RETURN_IF_ERROR(Check(get(program, output.data())));
  return output;
}

absl::StatusOr<bool> IsKnown(int architecture) {
  int count = 0;
  TY_RETURN_IF_ERROR(Check(nvrtcGetNumSupportedArchs(&count)));
  std::vector<int> known(count);
  TY_RETURN_IF_ERROR(Check(nvrtcGetSupportedArchs(known.data())));
  return std::ranges::find(known, architecture) != known.end();
}

}  // namespace

absl::StatusOr<std::string> CompileFusedKernel(const std::string& kernel, int architecture) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : kHeaders) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  TY_RETURN_IF_ERROR(Check(
      nvrtcCreateProgram(&program, absl::StrFormat(kSource, kernel, kFusedEntryPoint).c_str(),
                         "fused.cu", static_cast<int>(names.size()), texts.data(), names.data())));
  const absl::Cleanup destroy = [&] { nvrtcDestroyProgram(&program); };

  // A card newer than NVRTC gets PTX, which its driver compiles.
  TY_ASSIGN_OR_RETURN(const bool is_known, IsKnown(architecture));
  const std::string target =
      is_known ? absl::StrCat("-arch=sm_", architecture) : "-arch=compute_75";
  // Without contraction, results match the CPU's to the bit.
  const std::array options = {target.c_str(), "-std=c++20", "-default-device", "--fmad=false"};
  if (absl::Status status = Check(nvrtcCompileProgram(program, options.size(), options.data()));
      !status.ok()) {
    TY_ASSIGN_OR_RETURN(const std::string log,
                        OutputOf(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog));
    return absl::InternalError(absl::StrCat(status.message(), ": ", log.substr(0, log.size() - 1)));
  }
  return is_known ? OutputOf(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                  : OutputOf(program, nvrtcGetPTXSize, nvrtcGetPTX);
}

}  // namespace tensoryard::cuda
