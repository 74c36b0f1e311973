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

  add_library(${name}_cuda OBJECT ${cuda_kernel_sources})
  target_link_libraries(${name}_cuda PRIVATE ${name}_settings)
  target_compile_definitions(${name}_cuda PRIVATE VOXOPS_CUDA_SOURCE)
  target_compile_options(${name}_cuda PRIVATE -Og)
  voxops_merge_namesakes(${name}_cuda)

  add_executable(${name} backends.cc harness_test.cc host_threads.cc primitives_test.cc)
  target_compile_options(${name} PRIVATE -Og)
  # The sanitized objects come first, so that the linker keeps their copies of inline functions.
  target_link_libraries(${name} PRIVATE
    ${name}_settings ${name}_cuda ${name}_cpu cases fuzz_calls fuzz_trial)
endfunction()

add_sanitized_tests(under_asan address,undefined)
add_test(NAME under_asan COMMAND under_asan)

add_sanitized_tests(under_tsan thread VOXOPS_UNDER_TSAN)
set_target_properties(under_tsan under_tsan_cpu under_tsan_cuda PROPERTIES
  EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
