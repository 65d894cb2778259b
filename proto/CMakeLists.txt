set(names tensor names session transfer operations program service)
set(out ${CMAKE_CURRENT_BINARY_DIR})
list(TRANSFORM names PREPEND tensoryard/v1/ OUTPUT_VARIABLE stems)
list(TRANSFORM stems APPEND .proto OUTPUT_VARIABLE protos)
list(TRANSFORM stems PREPEND ${out}/)
list(TRANSFORM stems APPEND .pb.cc OUTPUT_VARIABLE message_sources)
set(service_source ${out}/tensoryard/v1/service.grpc.pb.cc)
list(TRANSFORM stems APPEND .pb.h OUTPUT_VARIABLE message_headers)

# Unless the headers are named, a build does not recompile what includes them until the next one.
add_custom_command(
  OUTPUT ${message_sources} ${service_source}
  BYPRODUCTS ${message_headers} ${out}/tensoryard/v1/service.grpc.pb.h
  COMMAND protobuf::protoc -I . --cpp_out ${out} ${protos}
  COMMAND protobuf::protoc -I . --grpc_out ${out}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> tensoryard/v1/service.proto
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating the protocol's C++")

# So that the Python package can be imported from the checkout. setup.py does the same for a wheel.
set(descriptors ${PROJECT_SOURCE_DIR}/python/tensoryard/protocol.binpb)
add_custom_command(
  OUTPUT ${descriptors}
  COMMAND protobuf::protoc -I . --include_imports --descriptor_set_out ${descriptors}
          ${protos}
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating the protocol's descriptors")
add_custom_target(generated DEPENDS ${service_source} ${descriptors})

add_library(tensoryard_proto STATIC ${message_sources} ${service_source})
add_dependencies(tensoryard_proto generated)
target_include_directories(tensoryard_proto SYSTEM PUBLIC ${out})
target_link_libraries(tensoryard_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf
                      PRIVATE PkgConfig::xxhash)
# Only what each command of a Run stream passes through is worth the time to optimize.
set(cold_sources ${message_sources} ${service_source})
list(FILTER cold_sources EXCLUDE REGEX "/(session|tensor)\\.pb\\.cc$")
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -O0)
