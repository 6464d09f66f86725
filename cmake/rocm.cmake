# Finds ROCm, which is optional. Programs are built for it where there is no CUDA toolkit.
option(HOTROW_ROCM "Build the ROCm back end if ROCm is found" ON)
set(HOTROW_ROCM_CHECK "" CACHE PATH
  "AMD's device libraries, with which `make test-rocm` compiles for AMD on a machine without ROCm")

set(architectures gfx90a gfx942)
if(DEFINED ENV{HIPARCHS})
  string(REGEX MATCHALL "[^ ,;]+" architectures "$ENV{HIPARCHS}")
endif()
set(HOTROW_ROCM_ARCHITECTURES "${architectures}" CACHE STRING "The AMD cards to compile for")

set(missing_from_rocm)
# rocm_part(KIND VARIABLE WHAT ARGUMENTS...) calls find_KIND, and notes WHAT if it finds nothing.
macro(rocm_part kind variable what)
  cmake_language(CALL find_${kind} ${variable} ${ARGN} NO_CACHE)
  if(NOT ${variable})
    list(APPEND missing_from_rocm "${what}")
  endif()
endmacro()

if(HOTROW_ROCM AND HOTROW_CUDA AND NOT HOTROW_ROCM_CHECK)
  set(HOTROW_ROCM OFF)
elseif(HOTROW_ROCM)
  find_program(hipconfig hipconfig NO_CACHE)
  if(hipconfig)
    file(REAL_PATH ${hipconfig} hipconfig)
    cmake_path(SET hipconfig NORMALIZE ${hipconfig}/../..)
  endif()
  # It is remembered, so that a build keeps its ROCm when the environment changes.
  find_path(ROCM_PATH include/hip/hip_version.h HINTS $ENV{ROCM_PATH} ${hipconfig} /opt/rocm
    PATHS /usr)
  if(ROCM_PATH)
    file(STRINGS ${ROCM_PATH}/include/hip/hip_version.h hip_major REGEX "define HIP_VERSION_MAJOR")
    string(REGEX MATCH "[0-9]+" hip_major "${hip_major}")
  endif()
  # 6.0 is the first for gfx942.
  if(ROCM_PATH AND hip_major GREATER_EQUAL 6)
    set(compilers $ENV{HIPCXX} amdclang++ clang++)
  elseif(ROCM_PATH AND HOTROW_ROCM_CHECK)
    set(ROCM_STAND_INS ${PROJECT_SOURCE_DIR}/tests/rocm/include)
    set(compilers clang++-19)
    set(ROCM_FLAGS --rocm-device-lib-path=${HOTROW_ROCM_CHECK} -include ${ROCM_STAND_INS}/old_hip.cuh)
  else()
    if(ROCM_PATH)
      message(NOTICE "Passing over ROCm ${hip_major} in ${ROCM_PATH}: hotrow needs 6 or later.")
    endif()
    unset(ROCM_PATH CACHE)
    set(HOTROW_ROCM OFF)
  endif()
endif()

if(HOTROW_ROCM)
  rocm_part(program ROCM_COMPILER "its clang++" NAMES ${compilers}
    HINTS ${ROCM_PATH}/llvm/bin ${ROCM_PATH}/bin)
  rocm_part(library HIP_LIBRARY libamdhip64 amdhip64 HINTS ${ROCM_PATH}/lib)
  rocm_part(path ROCPRIM_INCLUDE_DIR rocprim-dev rocprim/rocprim.hpp HINTS ${ROCM_PATH}/include)
  rocm_part(path ROCBLAS_INCLUDE_DIR rocblas-dev rocblas/rocblas.h
    HINTS ${ROCM_STAND_INS} ${ROCM_PATH}/include)
  find_path(RCCL_INCLUDE_DIR rccl/rccl.h HINTS ${ROCM_STAND_INS} ${ROCM_PATH}/include NO_CACHE)
  if(missing_from_rocm)
    list(JOIN missing_from_rocm ", " names)
    message(NOTICE "Passing over ROCm in ${ROCM_PATH}, which lacks ${names}.")
    set(HOTROW_ROCM OFF)
  elseif(RCCL_INCLUDE_DIR)
    set(ROCM_INCLUDE_DIRS ${RCCL_INCLUDE_DIR})
  else()
    message(NOTICE "Building without RCCL, so for one GPU a run. Its package is rccl-dev.")
  endif()
  list(APPEND ROCM_INCLUDE_DIRS ${ROCBLAS_INCLUDE_DIR} ${ROCPRIM_INCLUDE_DIR} ${ROCM_PATH}/include)
  list(TRANSFORM ROCM_INCLUDE_DIRS REPLACE "/+" "/")
  list(TRANSFORM ROCM_INCLUDE_DIRS REPLACE "/$" "")
  list(REMOVE_DUPLICATES ROCM_INCLUDE_DIRS)
  list(REMOVE_ITEM ROCM_INCLUDE_DIRS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
endif()

# hotrow_hip_library(NAME SOURCES ... FLAGS ...) compiles device code into a static library. CMake's
# own HIP language needs a whole ROCm, so `make test-rocm` could not check what users run.
function(hotrow_hip_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;FLAGS" ${ARGN})
  list(TRANSFORM HOTROW_ROCM_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE targets)
  list(TRANSFORM ROCM_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE includes)
  # The headers of the libraries that hotrow's own headers use.
  set(others "$<TARGET_PROPERTY:hotrow_backend,INTERFACE_INCLUDE_DIRECTORIES>")
  set(flags -x hip -std=c++20 -O3 -fPIC --rocm-path=${ROCM_PATH} ${targets} ${includes}
    -Wall -Wextra -Wno-missing-field-initializers -Wno-missing-designated-field-initializers
    -Wno-unknown-warning-option -I${PROJECT_SOURCE_DIR}/src ${ROCM_FLAGS} ${ARG_FLAGS})
  if(HOTROW_WERROR)
    list(APPEND flags -Werror)
  endif()
  set(objects)
  foreach(source ${ARG_SOURCES})
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${source}.hip.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${ROCM_COMPILER} ${flags} "-idirafter$<JOIN:${others},;-idirafter>"
        -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
      DEPENDS ${source} DEPFILE ${object}.d
      COMMENT "Building ${source} for ${HOTROW_ROCM_ARCHITECTURES}" COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${objects})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()
