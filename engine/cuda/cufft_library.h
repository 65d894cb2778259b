#pragma once

#include <cufftXt.h>

namespace tensoryard::cuda {

// What we take from cuFFT. It is loaded apart from the module, which can run without it.
struct Cufft {
  decltype(&cufftCreate) create;
  decltype(&cufftDestroy) destroy;
  decltype(&cufftSetAutoAllocation) set_auto_allocation;
  decltype(&cufftSetStream) set_stream;
  decltype(&cufftSetWorkArea) set_work_area;
  decltype(&cufftXtMakePlanMany) make_plan;
  decltype(&cufftXtExec) execute;
};

// Null if this machine lacks the library.
const Cufft* LoadCufft();

}  // namespace tensoryard::cuda
