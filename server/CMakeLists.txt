# What a session does with commands, which the fuzzer also links.
tensoryard_library(sessions TOGETHER audit.cc client_session.cc commands.cc name_changes.cc outbox.cc
                   program_decoding.cc queries.cc replies.cc reply_log.cc session_table.cc state.cc
                   tensor_messages.cc upload_turns.cc)
# The JSON parser is slow to optimize, and attrs are short.
target_sources(tensoryard_sessions PRIVATE name_messages.cc)
set_source_files_properties(name_messages.cc PROPERTIES COMPILE_OPTIONS -O1)
target_link_libraries(tensoryard_sessions PUBLIC tensoryard_proto tensoryard_runtime
                      PRIVATE nlohmann_json::nlohmann_json)

set(call_sources chunk_call.cc download_calls.cc name_calls.cc pull_call.cc run_call.cc
    snapshot_call.cc typed_op.cc typed_op_call.cc upload_calls.cc window_call.cc)
set(daemon_sources allocator.cc caretaker.cc gate.cc grpc_server.cc housekeeper.cc listen_address.cc main.cc metrics.cc
    peers.cc reflection.cc service.cc settings.cc stopping.cc tcp_acceptor.cc tls.cc token_file.cc
    watched_files.cc)
set(standard_sources ${CMAKE_CURRENT_BINARY_DIR}/health.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/reflection.pb.cc)
add_custom_command(
  OUTPUT ${standard_sources}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out . health.proto reflection.proto
  DEPENDS health.proto reflection.proto)
add_custom_target(generated_for_server DEPENDS ${standard_sources})
add_dependencies(generated generated_for_server)

add_executable(tensoryard-server ${call_sources} ${daemon_sources} flags.cc log.cc ${standard_sources})
target_include_directories(tensoryard-server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensoryard-server PRIVATE tensoryard_sessions tensoryard_cpu
                      absl::log_initialize absl::log_globals absl::log_sink_registry spdlog::spdlog
                      CLI11::CLI11 nlohmann_json::nlohmann_json OpenSSL::SSL prometheus-cpp::pull)
if(NOT TENSORYARD_SANITIZER)
  target_link_libraries(tensoryard-server PRIVATE ${JEMALLOC_LIBRARY})
endif()
tensoryard_compile_together(tensoryard-server calls ${call_sources})
tensoryard_compile_together(tensoryard-server daemon ${daemon_sources})
set_source_files_properties(flags.cc log.cc ${standard_sources} PROPERTIES COMPILE_OPTIONS -O0)
