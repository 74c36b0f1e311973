# The operators' tests again, on the CUDA kernels compiled as C++. Only these and the front ends
# are rebuilt; the rest comes from the library.
set_source_files_properties(${cuda_kernel_sources} PROPERTIES
  LANGUAGE CXX COMPILE_DEFINITIONS VOXOPS_CUDA_SOURCE COMPILE_OPTIONS -Wno-unknown-pragmas)
list(TRANSFORM VOXOPS_OPERATORS REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/\\0/\\0.cc" OUTPUT_VARIABLE front_ends)
list(TRANSFORM VOXOPS_OPERATORS REPLACE ".+" "../\\0_test.cc" OUTPUT_VARIABLE operator_tests)

add_library(on_host INTERFACE)
target_include_directories(on_host INTERFACE . ..)
target_compile_definitions(on_host INTERFACE VOXOPS_WITH_CUDA)
target_compile_options(on_host INTERFACE -O1 -g1)
target_link_libraries(on_host INTERFACE voxops voxops_internal GTest::gtest_main)

# The tests themselves need no watching, so both programs share them.
add_library(on_host_cases OBJECT ${operator_tests} ${front_ends})
target_link_libraries(on_host_cases PRIVATE on_host)
set_target_properties(on_host_cases PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# The scheduler's state belongs to every fiber, and its frames outlast a change of stack.
set_source_files_properties(host_threads.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

function(add_sanitized_tests name sanitizers)
  add_executable(${name} ${cuda_kernel_sources} ../array.cc backends.cc harness_test.cc host_threads.cc)
  target_link_libraries(${name} PRIVATE on_host on_host_cases)
  target_compile_options(${name} PRIVATE -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_sanitized_tests(cuda_under_asan address,undefined)
add_sanitized_tests(cuda_under_tsan thread)
target_compile_definitions(cuda_under_tsan PRIVATE VOXOPS_UNDER_TSAN)
set_target_properties(cuda_under_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
