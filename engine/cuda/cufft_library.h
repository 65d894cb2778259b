#pragma once

#include <cufftXt.h>

namespace tensoryard::cuda {

// The functions that we use from cuFFT. The library is loaded separately, since the module can run
// without it.
struct Cufft {
  decltype(&cufftCreate) create;
  decltype(&cufftDestroy) destroy;
  decltype(&cufftSetAutoAllocation) set_auto_allocation;
  decltype(&cufftSetStream) set_stream;
  decltype(&cufftSetWorkArea) set_work_area;
  decltype(&cufftXtMakePlanMany) make_plan;
  decltype(&cufftXtExec) execute;
};

// Returns null if this machine lacks the library.
const Cufft* LoadCufft();

}  // namespace tensoryard::cuda
