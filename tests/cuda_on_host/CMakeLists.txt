# The same cases on a sanitized copy of the core: the CPU kernels for one instruction set, and the
# CUDA kernels compiled as C++. Barely optimised, as compiling takes far longer than running.
set_source_files_properties(${cuda_kernel_sources} PROPERTIES LANGUAGE CXX)

# The scheduler's state belongs to every fiber, and its frames outlast a change of stack.
set_source_files_properties(host_threads.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

function(add_sanitized_tests name sanitizers)
  add_library(${name}_settings INTERFACE)
  target_include_directories(${name}_settings INTERFACE .)
  target_compile_definitions(${name}_settings INTERFACE VOXOPS_WITH_CUDA ${ARGN})
  target_compile_options(${name}_settings INTERFACE
    -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all -Wno-unknown-pragmas ${no_inlining})
  target_link_options(${name}_settings INTERFACE -fsanitize=${sanitizers})
  target_link_libraries(${name}_settings INTERFACE test_settings)

  add_library(${name}_cpu OBJECT ${core_sources})
  target_link_libraries(${name}_cpu PRIVATE ${name}_settings voxops_native)
  target_compile_options(${name}_cpu PRIVATE -O0)
  voxops_merge_namesakes(${name}_cpu)
  voxops_merge_plain_files(${name}_cpu)

  add_library(${name}_cuda OBJECT ${cuda_kernel_sources})
  target_link_libraries(${name}_cuda PRIVATE ${name}_settings)
  target_compile_definitions(${name}_cuda PRIVATE VOXOPS_CUDA_SOURCE)
  target_compile_options(${name}_cuda PRIVATE -Og)
  voxops_merge_namesakes(${name}_cuda)

  add_library(${name}_device OBJECT host_device.cc host_threads.cc)
  target_link_libraries(${name}_device PRIVATE ${name}_settings)
  target_compile_options(${name}_device PRIVATE -Og)

  add_executable(${name} backends.cc copy_test.cc harness_test.cc primitives_test.cc probe_test.cc)
  target_compile_definitions(${name} PRIVATE VOXOPS_CUDA_SOURCE)
  target_compile_options(${name} PRIVATE -Og)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  # The sanitized objects come first, so that the linker keeps their copies of inline functions.
  target_link_libraries(${name} PRIVATE
    ${name}_settings ${name}_cuda ${name}_cpu ${name}_device cases fuzz_calls fuzz_trial)
endfunction()

add_sanitized_tests(under_asan address,undefined)
target_sources(under_asan_device PRIVATE host_memory.cc)
add_test(NAME under_asan COMMAND under_asan)

add_sanitized_tests(under_tsan thread VOXOPS_UNDER_TSAN)
set_target_properties(under_tsan under_tsan_cpu under_tsan_cuda under_tsan_device PROPERTIES
  EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)

# The bindings over the same objects, as a module that is never installed, and a script that runs
# pytest on it. Python can take in AddressSanitizer only as GCC ships it, in a shared library.
if(NOT VOXOPS_PYTHON OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  return()
endif()
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/bindings/*.cc)
add_library(core_on_host MODULE ${binding_sources} python_module.cc)
target_include_directories(core_on_host PRIVATE ${PROJECT_BINARY_DIR}/src/bindings)
target_compile_definitions(core_on_host PRIVATE $<TARGET_PROPERTY:_core,COMPILE_DEFINITIONS>)
target_compile_options(core_on_host PRIVATE -O0)
target_link_libraries(core_on_host PRIVATE
  under_asan_settings under_asan_cuda under_asan_cpu under_asan_device nanobind-static)
set_target_properties(core_on_host PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(library asan stdc++)  # the sanitizer must find __cxa_throw as it starts
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=lib${library}.so
                  OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND preloaded ${path})
endforeach()
list(JOIN preloaded : preloaded)
configure_file(from_python.sh.in from_python @ONLY)
add_test(NAME from_python COMMAND ${CMAKE_CURRENT_BINARY_DIR}/from_python)
