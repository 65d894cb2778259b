tensoryard_library(client TOGETHER array.cc connection.cc link.cc local_server.cc names.cc ops.cc
                   pipeline.cc session.cc transfers.cc)
target_link_libraries(tensoryard_client PUBLIC tensoryard_core
                      PRIVATE tensoryard_proto absl::flat_hash_map utf8_range::utf8_validity)
