set(call_sources chunk_call.cc commands.cc download_calls.cc queries.cc run_call.cc
    tensor_messages.cc typed_op.cc typed_op_call.cc upload_calls.cc window_call.cc)
set(session_sources client_session.cc housekeeper.cc listen_address.cc main.cc outbox.cc
    session_table.cc)
add_custom_command(
  OUTPUT health.pb.cc
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out . health.proto
  DEPENDS health.proto)
add_executable(tensoryard-server ${call_sources} ${session_sources} flags.cc grpc_server.cc log.cc
               health.pb.cc)
target_link_libraries(tensoryard-server PRIVATE tensoryard_proto tensoryard_runtime tensoryard_cpu
                      gRPC::grpc++_reflection absl::log_initialize absl::log_globals
                      absl::log_sink_registry spdlog::spdlog CLI11::CLI11)
tensoryard_compile_together(tensoryard-server calls ${call_sources})
tensoryard_compile_together(tensoryard-server sessions ${session_sources})
set_source_files_properties(flags.cc ${CMAKE_CURRENT_BINARY_DIR}/health.pb.cc PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(grpc_server.cc PROPERTIES COMPILE_OPTIONS -O1)
