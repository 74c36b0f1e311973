# Sets VOXOPS_HAS_CUDA, and with it the language and the architectures to compile for.
set(VOXOPS_CUDA AUTO CACHE STRING "Build the CUDA kernels: ON, OFF, or AUTO if there is an nvcc")

set(VOXOPS_HAS_CUDA FALSE)
if(VOXOPS_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT VOXOPS_CUDA OR (VOXOPS_CUDA STREQUAL "AUTO" AND NOT CMAKE_CUDA_COMPILER))
  return()
endif()

set(architectures_given "${CMAKE_CUDA_ARCHITECTURES}$ENV{CUDAARCHS}")
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  if(NOT VOXOPS_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "The CUDA kernels need nvcc 12 or later, got ${CMAKE_CUDA_COMPILER_VERSION}")
  endif()
  message(WARNING "Building without CUDA: nvcc ${CMAKE_CUDA_COMPILER_VERSION} is older than 12")
  return()
endif()

# A binary also serves the later members of its family, and PTX the families to come.
if(NOT architectures_given)
  set(newest 90-real 100-real 120)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.8)
    set(newest 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real ${newest} CACHE STRING "" FORCE)
endif()
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)  # so that the module loads where there is no driver
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(VOXOPS_HAS_CUDA TRUE)
