#pragma once

// A stand-in for the CUDA runtime, cuBLAS, cuSOLVER, cuFFT and CUB, against which the tests compile
// the real CUDA back end. It is as unhelpful as CUDA is allowed to be:
//
// - Queued work runs only when something waits for it, and then only that stream's.
// - Device memory is small, and faults when the host touches it.
// - Blocks are poisoned, in stream order, when they are allocated and when they are freed.
// - An empty grid is refused, and workspaces are as large as the real ones.
// - Single precision is summed plainly, and no routine rescales its matrix.
//
// So a missing wait, an early free or a host read gives a wrong answer or a crash. It shows nothing
// about NVIDIA's libraries themselves, nor about what nvcc makes of the kernels.

#include <cstdint>
#include <string>

namespace tensoryard::simulated_cuda {

inline constexpr std::int64_t kMemoryBytes = std::int64_t{256} << 20;

enum class Fault : std::uint8_t {
  kOldDriver,
  kNoGpu,
  kNoCufft,
  kOutOfMemory,     // On the device, whatever the budget says.
  kIllegalAddress,  // In one of our kernels. Every call fails once that has run.
  kGesvdDiverges,
  kGesvdSkewsValues,  // Silently.
  kFastSvdDiverges,
  kFastSvdSkewsU,       // Silently.
  kFastSvdSkewsValues,  // Silently.
  kPolarPerturbs,
  kDoublesAreSlow,         // As on most cards. It strikes when the device is opened.
  kEigenvectorsAreSkewed,  // Silently, and the values with them.
  // These two act as a bug in the back end would, to show that the tests would see it.
  kWaitIsSkipped,
  kFreeComesEarly,
};

// Makes the fault happen once, after passing up `skipped` chances. In a daemon that loads the
// simulation as its module, SIMULATED_CUDA_FAULT does this for one of the first five, by its name.
void Inject(Fault fault, int skipped = 0);
// Whether it has yet to happen.
bool IsPending(Fault fault);
// How often a cuSOLVER routine, such as "gesvdp", has been called, or a "kernel" of ours has run.
// A "synchronize" is the host waiting for the GPU, and an "upload behind a kernel" is a wait for a
// copy that could not end before some kernel had. "downloaded bytes" are counted too.
std::int64_t CallsTo(const std::string& routine);
// While true, polling an event never runs the work before it.
void HoldEvents(bool held);
// While true, kernels seem to be running: an event behind one is not ready, and a wait for that
// event blocks. Any other event is ready at once.
void HoldKernels(bool held);
// While true, no compilation begins.
void HoldCompiler(bool held);
// Forgets faults and counts, as a new process would.
void Reset();

}  // namespace tensoryard::simulated_cuda
