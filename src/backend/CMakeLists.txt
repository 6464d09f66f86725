find_package(hwy CONFIG REQUIRED)
# oneDNN's own CMake package asks for OpenCL on Debian, which the CPU engine does not need.
find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

set(vector_kernels cpu/attention_kernels.cpp cpu/dense_kernels.cpp cpu/hidden_kernels.cpp
                   cpu/lookup_kernels.cpp cpu/product_kernels.cpp cpu/small_products.cpp
                   cpu/team_kernels.cpp cpu/update_kernels.cpp)
hotrow_layer(backend
  SOURCES ceiling.cpp memory_pool.cpp pci_cards.cpp profile.cpp ${vector_kernels}
          cpu/bf16_products.cpp cpu/cpu_backend.cpp cpu/index_kernel.cpp cpu/parallel.cpp
          cpu/products.cpp cpu/scalar_kernels.cpp cpu/tiled_pass.cpp
  USES hotrow_base absl::function_ref hwy::hwy ${DNNL_LIBRARY})
target_include_directories(hotrow_backend SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
# Highway includes these files once per instruction set. x86 before AVX2 gets the portable one.
set_source_files_properties(${vector_kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# SVE's vectors cannot be put in arrays, so Arm gets NEON.
set(unused_targets HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)
if(hwy_VERSION VERSION_GREATER_EQUAL 1.1)
  # The later kinds of AVX-512 have nothing that these kernels use.
  string(APPEND unused_targets |HWY_SSE2|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR)
endif()
target_compile_definitions(hotrow_backend PUBLIC "HWY_DISABLED_TARGETS=(${unused_targets})")

add_subdirectory(cuda)
