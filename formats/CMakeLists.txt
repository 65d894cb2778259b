tensoryard_library(formats TOGETHER array_files.cc arrays.cc byte_source.cc cells.cc column_choice.cc
                   compression.cc dialect.cc first_row.cc foreign_files.cc input_file.cc input_group.cc
                   json.cc json_document.cc literal.cc matrix_market.cc metadata.cc npy.cc npz.cc
                   numbers.cc output_file.cc raw.cc records.cc safetensors.cc scipy_sparse.cc shards.cc
                   sparse_entries.cc table.cc table_layout.cc table_sample.cc table_start.cc)
target_link_libraries(tensoryard_formats PUBLIC tensoryard_core
                      PRIVATE PkgConfig::compressors PkgConfig::libzip PkgConfig::icu
                              nlohmann_json::nlohmann_json Threads::Threads)
