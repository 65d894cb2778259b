tensoryard_library(client TOGETHER array.cc calls.cc connection.cc inference.cc link.cc
                   local_server.cc names.cc numbers.cc ops.cc pipeline.cc renewer.cc session.cc
                   shape_rules.cc snapshot.cc sparse.cc stored_messages.cc transfers.cc)
target_link_libraries(tensoryard_client PUBLIC tensoryard_core
                      PRIVATE tensoryard_wire absl::flat_hash_map utf8_range::utf8_validity)

# What other projects link.
set_target_properties(tensoryard_client tensoryard_core PROPERTIES CXX_VISIBILITY_PRESET default)
add_library(tensoryard_client_shared SHARED $<TARGET_OBJECTS:tensoryard_client> $<TARGET_OBJECTS:tensoryard_core>)
target_link_libraries(tensoryard_client_shared PRIVATE $<TARGET_PROPERTY:tensoryard_client,LINK_LIBRARIES>)
target_link_options(tensoryard_client_shared PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(tensoryard_client_shared PROPERTIES OUTPUT_NAME tensoryard_client
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_subdirectory(c)
add_subdirectory(fortran)
