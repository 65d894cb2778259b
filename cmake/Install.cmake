# Our own files. tools/install.py adds the libraries that they need.
include(CMakePackageConfigHelpers)

install(TARGETS tensoryard tensoryard-server tensoryard_client_shared tensoryard_c
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
add_custom_target(installed DEPENDS programs tensoryard_client_shared tensoryard_c)
if(TARGET tensoryard_cuda)
  install(TARGETS tensoryard_cuda DESTINATION lib)
  add_dependencies(installed tensoryard_cuda)
endif()

install(FILES client/client.h client/local_server.h client/ops.h client/server_info.h
        client/sparse.h
        DESTINATION include/tensoryard/client)
install(DIRECTORY engine/core DESTINATION include/tensoryard/engine FILES_MATCHING PATTERN *.h)
install(FILES client/c/tensoryard.h ${PROJECT_BINARY_DIR}/include/tensoryard.f90 DESTINATION include)
configure_file(client/c/tensoryard.pc.in tensoryard.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tensoryard.pc DESTINATION lib/pkgconfig)
write_basic_package_version_file(tensoryard-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tensoryard-config.cmake ${PROJECT_BINARY_DIR}/tensoryard-config-version.cmake
        DESTINATION lib/cmake/tensoryard)

install(FILES cli/completion/tensoryard.bash DESTINATION share/bash-completion/completions
        RENAME tensoryard)
install(FILES cli/completion/tensoryard.zsh DESTINATION share/zsh/site-functions RENAME _tensoryard)
install(FILES cli/completion/tensoryard.fish DESTINATION share/fish/vendor_completions.d)

install(DIRECTORY proto/tensoryard DESTINATION share/tensoryard/proto)
install(DIRECTORY deploy/systemd examples DESTINATION share/tensoryard PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE README.md DESTINATION share/doc/tensoryard)
install(DIRECTORY docs DESTINATION share/doc/tensoryard)
