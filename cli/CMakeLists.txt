set(sources array_text.cc attribute_text.cc commands.cc main.cc text_printer.cc)
add_executable(tensoryard ${sources} invocation.cc json_printer.cc)
target_link_libraries(tensoryard PRIVATE tensoryard_client tensoryard_formats absl::log_initialize
                      absl::log_globals CLI11::CLI11 nlohmann_json::nlohmann_json)
tensoryard_compile_together(tensoryard cli ${sources})
# These run once, and optimizing their templates would double the time to build them.
set_source_files_properties(invocation.cc json_printer.cc PROPERTIES COMPILE_OPTIONS -O0)
