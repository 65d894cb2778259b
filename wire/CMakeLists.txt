tensoryard_library(wire TOGETHER blocks.cc conversions.cc transport.cc window.cc)
target_link_libraries(tensoryard_wire PUBLIC tensoryard_core tensoryard_proto)
