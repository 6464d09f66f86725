# A program links exactly one definition of cuda_backend.h: hotrow_gpu, or the tests' simulation.

add_library(hotrow_no_toolkit OBJECT no_toolkit.cpp)
target_link_libraries(hotrow_no_toolkit PRIVATE hotrow_backend)

if(HOTROW_CUDA)
  add_library(hotrow_cuda_host OBJECT
    cublas_lt.cpp cuda_backend.cpp cuda_stream.cpp product_trials.cpp products.cpp status.cpp)
  target_link_libraries(hotrow_cuda_host PUBLIC hotrow_backend absl::cleanup ${CMAKE_DL_LIBS})
  target_include_directories(hotrow_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  add_library(hotrow_no_nccl OBJECT no_nccl.cpp)
  target_link_libraries(hotrow_no_nccl PRIVATE hotrow_backend)
  target_include_directories(hotrow_no_nccl SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  if(NCCL_INCLUDE_DIR)
    target_sources(hotrow_cuda_host PRIVATE nccl_collectives.cpp)
    target_include_directories(hotrow_cuda_host SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})
    if(DEFINED ENV{NCCL_HOME})
      target_link_options(hotrow_cuda_host INTERFACE "LINKER:-rpath,$ENV{NCCL_HOME}/lib")
    endif()
  else()
    target_sources(hotrow_cuda_host PRIVATE no_nccl.cpp)
  endif()
  # cuBLASLt and NCCL are loaded at run time: from LD_LIBRARY_PATH, this toolkit or the system, in that order.
  target_link_options(hotrow_cuda_host INTERFACE "LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR}")
endif()

add_library(hotrow_gpu INTERFACE)
if(NOT HOTROW_NVCC)
  target_sources(hotrow_gpu INTERFACE $<TARGET_OBJECTS:hotrow_no_toolkit>)
  return()
endif()

add_library(hotrow_cuda_kernels OBJECT kernels.cu sort.cu)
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
