tensoryard_library(formats TOGETHER array_files.cc arrays.cc cells.cc column_choice.cc dialect.cc
                   input_file.cc json.cc literal.cc matrix_market.cc npy.cc npz.cc numbers.cc
                   output_file.cc raw.cc records.cc safetensors.cc table.cc table_layout.cc
                   table_sample.cc)
target_link_libraries(tensoryard_formats PUBLIC tensoryard_core
                      PRIVATE PkgConfig::libzip PkgConfig::icu nlohmann_json::nlohmann_json Threads::Threads)
