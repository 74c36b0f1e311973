find_package(GTest CONFIG QUIET)
if(NOT GTest_FOUND)
  include(FetchContent)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(googletest
    GIT_REPOSITORY https://github.com/google/googletest.git
    GIT_TAG v1.15.2)
  FetchContent_MakeAvailable(googletest)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
add_executable(voxops_tests ${test_sources})
target_link_libraries(voxops_tests PRIVATE voxops voxops_internal fuzz_calls GTest::gtest_main)
target_compile_options(voxops_tests PRIVATE -O1)  # quicker to build; the kernels keep their flags
add_test(NAME core COMMAND voxops_tests)

# So that the linter knows how to read it; a test builds it against an installed copy.
add_executable(example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/sample.cc)
target_link_libraries(example PRIVATE voxops)

if(LINUX AND NOT VOXOPS_SANITIZE)
  add_subdirectory(cuda_on_host)
endif()
