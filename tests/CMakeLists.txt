find_package(GTest CONFIG QUIET)
if(NOT GTest_FOUND)
  include(FetchContent)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(googletest
    GIT_REPOSITORY https://github.com/google/googletest.git
    GIT_TAG v1.15.2)
  FetchContent_MakeAvailable(googletest)
endif()

set(no_inlining -include ${CMAKE_CURRENT_SOURCE_DIR}/core/no_inlining.h)

add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE ${PROJECT_SOURCE_DIR}/include core fuzz)
target_compile_features(test_settings INTERFACE cxx_std_20)
target_link_libraries(test_settings INTERFACE voxops_internal GTest::gtest_main Threads::Threads)

file(GLOB call_sources CONFIGURE_DEPENDS fuzz/calls/*.cc)
add_library(fuzz_calls OBJECT ${call_sources})
add_library(fuzz_trial OBJECT fuzz/buffer.cc fuzz/entry_points.cc fuzz/trial.cc)

# Compiled once, for every program below. They watch the kernels, and need no watching themselves.
file(GLOB case_sources CONFIGURE_DEPENDS */*_test.cc)
list(FILTER case_sources EXCLUDE REGEX "/cuda_on_host/[^/]*$")
add_library(cases OBJECT core/array.cc ${case_sources})

foreach(target cases fuzz_calls fuzz_trial)
  target_link_libraries(${target} PRIVATE test_settings)
  target_compile_options(${target} PRIVATE -O1)
endforeach()
set_target_properties(cases fuzz_calls PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)

# The library as it ships, on each instruction set.
add_executable(voxops_tests core/backends.cc)
target_link_libraries(voxops_tests PRIVATE test_settings cases fuzz_calls fuzz_trial voxops)
add_test(NAME core COMMAND voxops_tests)

# So that the linter knows how to read it; a test builds it against an installed copy.
add_executable(example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/sample.cc)
target_link_libraries(example PRIVATE voxops)

if(VOXOPS_SANITIZE)
  target_compile_options(voxops PRIVATE ${no_inlining})
elseif(LINUX)
  add_subdirectory(cuda_on_host)
endif()

if(VOXOPS_SANITIZE MATCHES fuzzer)
  # AddressSanitizer does the work of object-size.
  target_compile_options(voxops PRIVATE -fno-sanitize=object-size
    "SHELL:-mllvm -inline-threshold=20" "SHELL:-mllvm -inlinehint-threshold=20")
  add_executable(voxops_fuzz)
  target_link_libraries(voxops_fuzz PRIVATE fuzz_calls fuzz_trial voxops)
  target_link_options(voxops_fuzz PRIVATE -fsanitize=fuzzer)
endif()
