find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl CONFIG REQUIRED)

find_package(hwy 1.3 CONFIG REQUIRED)
find_library(SLEEF_LIBRARY sleef REQUIRED)
find_package(OpenBLAS 0.3.34 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_library(ZFP_LIBRARY zfp REQUIRED)
pkg_check_modules(compressors REQUIRED IMPORTED_TARGET liblz4 libzstd zlib-ng libxxhash)
pkg_check_modules(storage REQUIRED IMPORTED_TARGET sqlite3 libxxhash)

find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_library(JEMALLOC_LIBRARY jemalloc REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-uc)

if(TENSORYARD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()

# The CUDA module is built when CUDACXX or CMAKE_CUDA_COMPILER names a compiler.
if(DEFINED ENV{CUDACXX} OR CMAKE_CUDA_COMPILER)
  # Machine code for Ampere, Hopper and Blackwell; other cards compile the PTX when they first load it.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90-real 120-real CACHE STRING "GPU architectures")
  enable_language(CUDA)
  find_package(CUDAToolkit 13 REQUIRED)
endif()
