set(sources arrays.cc boundary.cc changes.cc handles.cc loads.cc memory.cc options.cc sessions.cc
    values.cc)
add_library(tensoryard_c SHARED ${sources})
tensoryard_compile_together(tensoryard_c c_client ${sources})
target_link_libraries(tensoryard_c PRIVATE tensoryard_client utf8_range::utf8_validity)
# gRPC's threads outlive every session, so the library cannot be unloaded.
target_link_options(tensoryard_c PRIVATE LINKER:--no-undefined LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tensoryard_c PROPERTIES OUTPUT_NAME tensoryard SOVERSION 1 CXX_VISIBILITY_PRESET default
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
