# A program links exactly one definition of cuda_backend.h: hotrow_gpu, or the tests' simulation.

add_library(hotrow_no_toolkit OBJECT no_toolkit.cpp)
target_link_libraries(hotrow_no_toolkit PRIVATE hotrow_backend)

# hotrow_gpu_host(PLATFORM HAS_COLLECTIVES SOURCES...) makes hotrow_PLATFORM_host from the host code
# that both vendors share and these sources.
function(hotrow_gpu_host platform has_collectives)
  add_library(hotrow_${platform}_host OBJECT EXCLUDE_FROM_ALL
    cuda_backend.cpp cuda_stream.cpp products.cpp status.cpp ${ARGN})
  target_link_libraries(hotrow_${platform}_host PUBLIC hotrow_backend absl::cleanup ${CMAKE_DL_LIBS})
  if(has_collectives)
    target_sources(hotrow_${platform}_host PRIVATE nccl_collectives.cpp)
  else()
    target_sources(hotrow_${platform}_host PRIVATE no_nccl.cpp)
  endif()
endfunction()

set(device_sources kernels.cu sort.cu)

if(HOTROW_CUDA)
  hotrow_gpu_host(cuda "${NCCL_INCLUDE_DIR}"
    nvidia/cublas_lt.cpp nvidia/cublas_products.cpp nvidia/product_trials.cpp nvidia/vendor.cpp)
  target_include_directories(hotrow_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  add_library(hotrow_no_nccl OBJECT no_nccl.cpp)
  target_link_libraries(hotrow_no_nccl PRIVATE hotrow_cuda_host)
  if(NCCL_INCLUDE_DIR)
    target_include_directories(hotrow_cuda_host SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})
    if(DEFINED ENV{NCCL_HOME})
      target_link_options(hotrow_cuda_host INTERFACE "LINKER:-rpath,$ENV{NCCL_HOME}/lib")
    endif()
  endif()
  # cuBLASLt and NCCL are loaded at run time: from LD_LIBRARY_PATH, this toolkit or the system, in that order.
  cmake_path(GET CUDA_cudart_static_LIBRARY PARENT_PATH toolkit_libraries)
  target_link_options(hotrow_cuda_host INTERFACE "LINKER:-rpath,${toolkit_libraries}")
endif()

if(HOTROW_ROCM)
  hotrow_gpu_host(rocm "${RCCL_INCLUDE_DIR}"
    amd/rocblas_library.cpp amd/rocblas_products.cpp amd/vendor.cpp)
  # Not as a system folder, since it must come before any that has CUDA's headers.
  target_include_directories(hotrow_rocm_host PUBLIC amd/include)
  target_include_directories(hotrow_rocm_host SYSTEM PUBLIC ${ROCM_INCLUDE_DIRS})
  list(JOIN HOTROW_ROCM_ARCHITECTURES " " architectures)
  target_compile_definitions(hotrow_rocm_host
    PUBLIC __HIP_PLATFORM_AMD__ PRIVATE "HOTROW_ROCM_ARCHITECTURES=\"${architectures}\"")
  # rocBLAS and RCCL are loaded at run time: from LD_LIBRARY_PATH, this ROCm or the system.
  cmake_path(GET HIP_LIBRARY PARENT_PATH rocm_libraries)
  if(NOT rocm_libraries IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    target_link_options(hotrow_rocm_host INTERFACE "LINKER:-rpath,${rocm_libraries}")
  endif()

  hotrow_hip_library(hotrow_rocm_kernels SOURCES ${device_sources}
    FLAGS -I${CMAKE_CURRENT_SOURCE_DIR}/amd/include
          -include ${CMAKE_CURRENT_SOURCE_DIR}/amd/device_names.cuh)
  add_library(hotrow_rocm_gpu INTERFACE)
  target_sources(hotrow_rocm_gpu INTERFACE $<TARGET_OBJECTS:hotrow_rocm_host>)
  target_link_libraries(hotrow_rocm_gpu INTERFACE hotrow_rocm_host hotrow_rocm_kernels ${HIP_LIBRARY})
endif()

add_library(hotrow_gpu INTERFACE)
if(HOTROW_GPU STREQUAL none)
  target_sources(hotrow_gpu INTERFACE $<TARGET_OBJECTS:hotrow_no_toolkit>)
  return()
elseif(HOTROW_GPU STREQUAL rocm)
  target_link_libraries(hotrow_gpu INTERFACE hotrow_rocm_gpu)
  return()
endif()

add_library(hotrow_cuda_kernels OBJECT ${device_sources})
target_link_libraries(hotrow_cuda_kernels PRIVATE hotrow_backend)
target_compile_options(hotrow_cuda_kernels PRIVATE
  -lineinfo -Xfatbin=-compress-all -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers
  $<$<BOOL:${HOTROW_WERROR}>:-Werror=all-warnings>)
# With no GPU to time them on, this is what shows a kernel falling out of its registers.
set_source_files_properties(kernels.cu PROPERTIES
  COMPILE_OPTIONS -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)

target_sources(hotrow_gpu INTERFACE
  $<TARGET_OBJECTS:hotrow_cuda_host> $<TARGET_OBJECTS:hotrow_cuda_kernels>)
# The static runtime loads the driver only when asked for a GPU.
target_link_libraries(hotrow_gpu INTERFACE hotrow_cuda_host CUDA::cudart_static)
