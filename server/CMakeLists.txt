# What a session does with commands, which the fuzzer also links.
tensoryard_library(sessions TOGETHER calls/queries.cc calls/upload_turns.cc
    messages/program_decoding.cc messages/tensor_messages.cc monitoring/audit.cc
    sessions/client_session.cc sessions/commands.cc sessions/name_changes.cc sessions/outbox.cc
    sessions/replies.cc sessions/reply_log.cc sessions/session_table.cc state.cc)
# The JSON parser is slow to optimize, and attrs are short.
target_sources(tensoryard_sessions PRIVATE messages/name_messages.cc)
set_source_files_properties(messages/name_messages.cc PROPERTIES COMPILE_OPTIONS -O1)
target_link_libraries(tensoryard_sessions PUBLIC tensoryard_wire tensoryard_runtime
                      PRIVATE nlohmann_json::nlohmann_json)

set(call_sources calls/chunk_call.cc calls/download_calls.cc calls/hold_call.cc calls/name_calls.cc
    calls/pull_call.cc calls/run_call.cc calls/snapshot_call.cc calls/typed_op.cc
    calls/typed_op_call.cc calls/upload_calls.cc calls/window_call.cc)
set(daemon_sources access/gate.cc access/peers.cc access/settings.cc access/tls.cc
    access/token_file.cc access/watched_files.cc allocator.cc calls/service.cc caretaker.cc
    housekeeper.cc listening/grpc_server.cc listening/listen_address.cc listening/reflection.cc
    listening/tcp_acceptor.cc main.cc monitoring/metrics.cc stopping.cc)
set(standard_sources ${CMAKE_CURRENT_BINARY_DIR}/health.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/reflection.pb.cc)
add_custom_command(
  OUTPUT ${standard_sources}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}/listening --cpp_out . health.proto reflection.proto
  DEPENDS listening/health.proto listening/reflection.proto)
add_custom_target(generated_for_server DEPENDS ${standard_sources})
add_dependencies(generated generated_for_server)

add_executable(tensoryard-server ${call_sources} ${daemon_sources} flags.cc monitoring/log.cc ${standard_sources})
target_include_directories(tensoryard-server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensoryard-server PRIVATE tensoryard_sessions tensoryard_cpu
                      absl::log_initialize absl::log_globals absl::log_sink_registry spdlog::spdlog
                      CLI11::CLI11 nlohmann_json::nlohmann_json OpenSSL::SSL prometheus-cpp::pull)
if(NOT TENSORYARD_SANITIZER)
  target_link_libraries(tensoryard-server PRIVATE ${JEMALLOC_LIBRARY})
endif()
tensoryard_compile_together(tensoryard-server calls ${call_sources})
tensoryard_compile_together(tensoryard-server daemon ${daemon_sources})
set_source_files_properties(flags.cc monitoring/log.cc ${standard_sources} PROPERTIES COMPILE_OPTIONS -O0)
