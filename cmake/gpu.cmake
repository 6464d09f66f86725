# Sets HOTROW_GPU to what programs are built for: cuda, rocm or none.
include(${CMAKE_CURRENT_LIST_DIR}/cuda.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/rocm.cmake)

set(HOTROW_GPU none)
if(HOTROW_NVCC)
  set(HOTROW_GPU cuda)
elseif(HOTROW_ROCM AND NOT HOTROW_CUDA AND NOT ROCM_STAND_INS)
  set(HOTROW_GPU rocm)
elseif(NOT HOTROW_CUDA)
  message(NOTICE "Building for the CPU only, since no GPU toolkit was found. CUDA 12 or later with nvcc on PATH adds NVIDIA's GPUs, "
                 "and ROCm 6 or later in /opt/rocm or ROCM_PATH adds AMD's.")
endif()
