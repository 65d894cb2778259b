set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Kernels ask for -O3 themselves. NDEBUG stays on everywhere: the prebuilt Abseil needs it.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(TENSORYARD_VERSION="${PROJECT_VERSION}")
add_link_options(-Wl,--as-needed)

# GCC takes every empty absl::InlinedVector for an uninitialized one.
set(warnings -Wall -Wextra -Wshadow=local -Wno-missing-field-initializers -Wno-psabi
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
if(TENSORYARD_WERROR)
  list(APPEND warnings -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

if(TENSORYARD_SANITIZER)
  # Only the kernels are worth the time that optimizing instrumented code takes.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -DNDEBUG -DNDEBUG_SANITIZER")
  add_compile_definitions(TENSORYARD_SANITIZED _GLIBCXX_ASSERTIONS)
  set(sanitizer_flags -fsanitize=${TENSORYARD_SANITIZER} -fno-sanitize-recover=all)
  if(TENSORYARD_SANITIZER STREQUAL address)
    # Abseil's constant expressions do not compile with the null checks.
    list(APPEND sanitizer_flags -fsanitize=undefined
         -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute)
    # Otherwise the headers of Abseil and Protobuf poison memory that their prebuilt libraries use.
    list(APPEND sanitizer_flags -U__SANITIZE_ADDRESS__ -U__has_feature)
  elseif(TENSORYARD_SANITIZER STREQUAL fuzzer)
    # Abseil and Protobuf were built by GCC, whose mangling newer Clangs depart from.
    set(sanitizer_flags -fsanitize=address,fuzzer-no-link -fclang-abi-compat=17 -w)
  endif()
  add_compile_options(${sanitizer_flags} -Wno-error)
  add_link_options(${sanitizer_flags})
endif()
