tensoryard_library(formats TOGETHER array_files.cc csv.cc files.cc literal.cc npy.cc npz.cc numbers.cc)
target_link_libraries(tensoryard_formats PUBLIC tensoryard_core PRIVATE PkgConfig::libzip)
