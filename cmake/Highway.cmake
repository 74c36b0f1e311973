# Sets VOXOPS_HIGHWAY_INCLUDE to a folder that holds Highway's headers, which is all that is used.
# A value given on the command line wins. Otherwise: an installed copy, conda-forge's, upstream's.

function(voxops_highway_is_recent result folder)
  set(version "")
  if(EXISTS "${folder}/hwy/base.h")
    file(STRINGS "${folder}/hwy/base.h" lines REGEX "^#define HWY_M(AJ|IN)OR ")
    string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
    list(JOIN numbers "." version)
  endif()
  if(version VERSION_LESS 1.4)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

macro(voxops_find_highway)
  find_path(VOXOPS_HIGHWAY_INCLUDE hwy/highway.h VALIDATOR voxops_highway_is_recent ${ARGN})
endmacro()

voxops_find_highway()

if(NOT VOXOPS_HIGHWAY_INCLUDE)
  find_program(VOXOPS_CONDA NAMES micromamba mamba conda)
  if(VOXOPS_CONDA)
    message(STATUS "Fetching Highway from conda-forge")
    set(prefix "${PROJECT_BINARY_DIR}/highway")
    execute_process(COMMAND "${VOXOPS_CONDA}" create --quiet --yes --no-deps --prefix "${prefix}"
                            --override-channels --channel conda-forge "libhwy>=1.4,<2")
    voxops_find_highway(PATHS "${prefix}/include" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  endif()
endif()

if(NOT VOXOPS_HIGHWAY_INCLUDE)
  message(STATUS "Fetching Highway from its repository")
  include(FetchContent)
  FetchContent_Declare(highway
    GIT_REPOSITORY https://github.com/google/highway.git
    GIT_TAG 2607d3b5b0113992fe84d3848859eae13b3b52c1  # 1.4.0
    SOURCE_SUBDIR headers-only)  # no such folder, so nothing of Highway's is built
  FetchContent_MakeAvailable(highway)
  voxops_find_highway(PATHS "${highway_SOURCE_DIR}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
endif()
