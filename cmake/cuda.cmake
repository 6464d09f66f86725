# Finds the CUDA toolkit, which is optional.
option(HOTROW_CUDA "Build the CUDA back end if a toolkit is found" ON)
option(HOTROW_NVCC "Compile it for GPUs; if off, only the tests' simulated GPU runs it" ON)

if(HOTROW_CUDA)
  # 12.0 is the first with C++20.
  find_package(CUDAToolkit 12.0 QUIET)
endif()
if(NOT HOTROW_CUDA OR NOT CUDAToolkit_FOUND)
  set(HOTROW_CUDA OFF)
  set(HOTROW_NVCC OFF)
endif()

if(HOTROW_CUDA)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS $ENV{NCCL_HOME}/include ${CUDAToolkit_INCLUDE_DIRS})
  if(NOT NCCL_INCLUDE_DIR)
    message(NOTICE "Building without NCCL, so for one GPU a run. NCCL_HOME says where it is.")
  endif()
endif()

if(HOTROW_NVCC)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Code for x.0 runs on all of x.*, and the driver compiles the last entry's PTX for newer cards.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
    endif()
  endif()
  if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  # Linked by name where it is wanted, so that tests can put their own runtime in its place.
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  # CMake knows this flag only from 3.25.2 on, and Debian 12 has 3.25.1.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
endif()
