cmake_minimum_required(VERSION 3.26)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(voxops VERSION ${version} LANGUAGES CXX)

option(VOXOPS_PYTHON "Build the Python module" OFF)
option(VOXOPS_TESTS "Build the core's tests" OFF)
option(VOXOPS_NATIVE "Build for this processor alone, which is quicker" OFF)
set(VOXOPS_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(VOXOPS_SANITIZE)
  add_compile_options(-fsanitize=${VOXOPS_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${VOXOPS_SANITIZE})
endif()

include(cmake/Cuda.cmake)
include(cmake/Highway.cmake)
include(cmake/Unity.cmake)
find_package(Threads REQUIRED)

# What it takes to compile against src/.
add_library(voxops_internal INTERFACE)
target_include_directories(voxops_internal INTERFACE src)
target_include_directories(voxops_internal SYSTEM INTERFACE ${VOXOPS_HIGHWAY_INCLUDE})
target_compile_definitions(voxops_internal INTERFACE
  HWY_HEADER_ONLY HWY_DISABLE_PCLMUL_AES
  "HWY_DISABLED_TARGETS=~(HWY_SSE2|HWY_AVX2|HWY_AVX3|HWY_NEON_WITHOUT_AES)")
# No contraction: arithmetic that picks an index must round alike on every instruction set.
target_compile_options(voxops_internal INTERFACE -ffp-contract=off -Wall -Wextra)

# One copy of each kernel instead of three: the widest that this processor runs.
add_library(voxops_native INTERFACE)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(voxops_native INTERFACE -march=native)
  target_compile_definitions(voxops_native INTERFACE HWY_COMPILE_ONLY_STATIC)
endif()
if(VOXOPS_NATIVE)
  target_link_libraries(voxops_internal INTERFACE voxops_native)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER core_sources EXCLUDE REGEX "/src/bindings/(ops/)?[^/]*$")

add_library(voxops STATIC ${core_sources})
add_library(voxops::voxops ALIAS voxops)
voxops_merge_plain_files(voxops)
target_compile_features(voxops PUBLIC cxx_std_20)
target_include_directories(voxops PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(voxops PRIVATE $<BUILD_LOCAL_INTERFACE:voxops_internal> Threads::Threads)

file(GLOB_RECURSE cuda_kernel_sources CONFIGURE_DEPENDS src/*.cu)
list(FILTER cuda_kernel_sources EXCLUDE REGEX "/platform\\.cu$")
if(VOXOPS_HAS_CUDA)
  add_library(voxops_cuda OBJECT ${cuda_kernel_sources} src/cuda/platform.cu)
  set_target_properties(voxops_cuda PROPERTIES CUDA_STANDARD 20 EXPORT_COMPILE_COMMANDS OFF)
  voxops_merge_namesakes(voxops_cuda)
  target_include_directories(voxops_cuda PRIVATE include src)
  target_compile_definitions(voxops_cuda PRIVATE VOXOPS_CUDA_SOURCE)
  target_compile_options(voxops_cuda PRIVATE --fmad=false --expt-relaxed-constexpr)
  target_sources(voxops PRIVATE $<TARGET_OBJECTS:voxops_cuda>)
  target_link_libraries(voxops PRIVATE CUDA::cudart_static)
  target_compile_definitions(voxops_internal INTERFACE VOXOPS_WITH_CUDA)
endif()

include(cmake/Install.cmake)

if(VOXOPS_PYTHON)
  add_subdirectory(src/bindings)
endif()

if(VOXOPS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
