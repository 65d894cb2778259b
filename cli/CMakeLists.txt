set(sources array_text.cc attribute_text.cc codec_trials.cc commands.cc delivery.cc index_text.cc
    interruption.cc main.cc name_commands.cc operands.cc progress.cc sparse_operands.cc spectrum.cc
    spectrum_plot.cc terminal.cc text_printer.cc top.cc whole_files.cc)
set(backup_sources backup/folder.cc backup/manifest.cc backup/restoring.cc backup/saving.cc)
set(parser_sources file_options.cc hints.cc invocation.cc subcommands.cc)

# These run once, and optimizing their templates would double the time to build them.
add_library(tensoryard_command_line OBJECT ${parser_sources} json_printer.cc)
tensoryard_compile_together(tensoryard_command_line parser ${parser_sources})
target_compile_options(tensoryard_command_line PRIVATE -O0)
target_link_libraries(tensoryard_command_line PRIVATE tensoryard_client CLI11::CLI11
                      nlohmann_json::nlohmann_json)

add_executable(tensoryard ${sources} ${backup_sources})
target_link_libraries(tensoryard PRIVATE tensoryard_command_line tensoryard_client tensoryard_formats
                      absl::log_initialize absl::log_globals absl::time)
tensoryard_compile_together(tensoryard cli ${sources})
tensoryard_compile_together(tensoryard backup ${backup_sources})
