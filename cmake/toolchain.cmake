# Chooses whose compiler and libraries the build uses: the system's, or conda-forge's, which need no
# root. pip takes conda-forge's, unless the build is for ROCm, whose own libraries need the system's.
set(default system)
cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
if(DEFINED ENV{HOTROW_TOOLCHAIN})
  set(default $ENV{HOTROW_TOOLCHAIN})
elseif(SKBUILD AND processor STREQUAL x86_64 AND NOT DEFINED ENV{ROCM_PATH} AND NOT EXISTS /opt/rocm)
  set(default conda-forge)
endif()
set(HOTROW_TOOLCHAIN ${default} CACHE STRING "system or conda-forge")
if(HOTROW_TOOLCHAIN STREQUAL system)
  return()
elseif(NOT HOTROW_TOOLCHAIN STREQUAL conda-forge)
  message(FATAL_ERROR "HOTROW_TOOLCHAIN is \"${HOTROW_TOOLCHAIN}\". Use system or conda-forge.")
endif()

find_program(Python_EXECUTABLE python3 HINTS ${CMAKE_CURRENT_SOURCE_DIR}/.venv/bin REQUIRED)
if(HOTROW_PYTHON)
  set(with_python --python)
endif()
execute_process(
  COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/scripts/toolchain.py ${with_python}
  OUTPUT_VARIABLE folders OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "The compiler and libraries could not be fetched from conda-forge and PyPI. Check "
                      "the network. To use this system's own, run `make clean` and set HOTROW_TOOLCHAIN=system.")
endif()
string(REPLACE "\n" ";" folders ${folders})
list(POP_FRONT folders TOOLCHAIN_DIR python_headers)
if(HOTROW_PYTHON)
  set(Python_INCLUDE_DIR ${python_headers} CACHE PATH "" FORCE)
endif()

set(CMAKE_CXX_COMPILER ${TOOLCHAIN_DIR}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
list(PREPEND CMAKE_PREFIX_PATH ${TOOLCHAIN_DIR})
# A private copy of this compiler's C++ runtime, which is newer than the system's may be.
add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--enable-new-dtags
  LINKER:-rpath-link,${TOOLCHAIN_DIR}/lib)
if(NOT SKBUILD)
  # For programs that run from the build folder. CMake takes this one for a folder of the system's.
  set(CMAKE_BUILD_RPATH ${TOOLCHAIN_DIR}/lib)
endif()
# What an installed program carries with it.
foreach(name dnnl fmt gcc_h gomp hwy hwy_contrib utf8proc xxhash)
  file(GLOB library ${TOOLCHAIN_DIR}/lib/lib${name}.so.?)
  list(APPEND TOOLCHAIN_LIBRARIES ${library})
endforeach()
