cmake_minimum_required(VERSION 3.26)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(voxops VERSION ${version} LANGUAGES CXX)

option(VOXOPS_PYTHON "Build the Python module" OFF)
option(VOXOPS_TESTS "Build the core's tests" OFF)
set(VOXOPS_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

# Every folder with a binding is an operator.
file(GLOB VOXOPS_OPERATORS CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/src" src/*/bind.cc)
list(TRANSFORM VOXOPS_OPERATORS REPLACE "/bind.cc" "")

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

list(TRANSFORM VOXOPS_OPERATORS REPLACE ".+" "src/\\0/*.cc" OUTPUT_VARIABLE operator_globs)
file(GLOB core_sources CONFIGURE_DEPENDS src/geometry/*.cc src/runtime/*.cc ${operator_globs})
list(FILTER core_sources EXCLUDE REGEX "/bind\\.cc$")

add_library(voxops STATIC ${core_sources})
add_library(voxops::voxops ALIAS voxops)
target_compile_features(voxops PUBLIC cxx_std_20)
target_include_directories(voxops PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(voxops PRIVATE $<BUILD_LOCAL_INTERFACE:voxops_internal> Threads::Threads)

file(GLOB cuda_kernel_sources CONFIGURE_DEPENDS src/*/*.cu src/runtime/cuda/*.cu)
list(FILTER cuda_kernel_sources EXCLUDE REGEX "/platform\\.cu$")
if(VOXOPS_HAS_CUDA)
  add_library(voxops_cuda OBJECT ${cuda_kernel_sources} src/runtime/cuda/platform.cu)
  set_target_properties(voxops_cuda PROPERTIES CUDA_STANDARD 20 EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(voxops_cuda PRIVATE include src)
  target_compile_definitions(voxops_cuda PRIVATE VOXOPS_CUDA_SOURCE)
  target_compile_options(voxops_cuda PRIVATE --fmad=false --expt-relaxed-constexpr)
  target_sources(voxops PRIVATE $<TARGET_OBJECTS:voxops_cuda>)
  target_link_libraries(voxops PRIVATE CUDA::cudart_static)
  target_compile_definitions(voxops_internal INTERFACE VOXOPS_WITH_CUDA)
endif()

include(cmake/Install.cmake)

if(VOXOPS_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cc src/*/bind.cc)
  nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN voxops ${binding_sources})
  target_compile_definitions(_core PRIVATE VOXOPS_VERSION="${PROJECT_VERSION}")
  target_link_libraries(_core PRIVATE voxops voxops_internal)
  install(TARGETS _core LIBRARY DESTINATION voxops COMPONENT python)
endif()

if(VOXOPS_TESTS)
  enable_testing()
  add_subdirectory(tests/core)
  add_subdirectory(tests/fuzz)
endif()
