add_library(fuzz_calls OBJECT buffer.cc entry_points.cc fuzz.cc trial.cc)
target_include_directories(fuzz_calls INTERFACE .)
target_link_libraries(fuzz_calls PUBLIC voxops voxops_internal)
target_compile_options(fuzz_calls PRIVATE -O1)

if(VOXOPS_SANITIZE MATCHES fuzzer)
  # AddressSanitizer does the work of object-size.
  target_compile_options(voxops PRIVATE
    -include ${CMAKE_CURRENT_SOURCE_DIR}/no_inlining.h -fno-sanitize=object-size
    "SHELL:-mllvm -inline-threshold=20" "SHELL:-mllvm -inlinehint-threshold=20")
  add_executable(voxops_fuzz)
  target_link_libraries(voxops_fuzz PRIVATE fuzz_calls)
  target_link_options(voxops_fuzz PRIVATE -fsanitize=fuzzer)
endif()
