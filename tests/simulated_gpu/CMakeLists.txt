# hotrow_simulation(NAME PLATFORM VENDOR HAS_COLLECTIVES BLAS_SOURCE) makes the simulated GPU in one
# vendor's form. Tests link NAME. NAME_gpu is for compiling against it.
function(hotrow_simulation name platform vendor has_collectives blas_source)
  add_library(${name}_gpu OBJECT EXCLUDE_FROM_ALL
    launch.cpp runtime.cpp setups.cpp ${vendor}/cards.cpp ${vendor}/${blas_source})
  target_link_libraries(${name}_gpu PUBLIC hotrow_${platform}_host hotrow_test_flags)
  target_include_directories(${name}_gpu PUBLIC ${vendor})
  if(has_collectives)
    target_sources(${name}_gpu PRIVATE nccl.cpp)
    target_compile_definitions(${name}_gpu PRIVATE HOTROW_SIMULATES_NCCL)
  endif()

  add_library(${name} INTERFACE)
  target_sources(${name} INTERFACE
    $<TARGET_OBJECTS:${name}_gpu> $<TARGET_OBJECTS:hotrow_${platform}_host>)
  target_link_libraries(${name} INTERFACE ${name}_gpu)

  add_executable(hotrow_${name} EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/cli/main.cpp one_card.cpp)
  target_link_libraries(hotrow_${name} PRIVATE hotrow_cli ${name})
  target_link_options(hotrow_${name} PRIVATE "LINKER:--wrap=main")
endfunction()

if(HOTROW_CUDA)
  hotrow_simulation(simulated cuda nvidia "${NCCL_INCLUDE_DIR}" cublas_lt.cpp)
  target_link_libraries(simulated_gpu PUBLIC CUDA::cublasLt)
  set_target_properties(hotrow_simulated PROPERTIES EXCLUDE_FROM_ALL ${HOTROW_SANITIZE})
endif()
if(HOTROW_ROCM)
  hotrow_simulation(simulated_amd rocm amd "${RCCL_INCLUDE_DIR}" rocblas.cpp)
  # HIP wants every status read, but the simulation calls itself in ways that cannot fail.
  target_compile_options(simulated_amd_gpu PRIVATE -Wno-unused-result)
endif()
