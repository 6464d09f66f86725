# Uses ccache where it is installed. A second build of the same files then compiles next to nothing.
find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # The files that CMake generates then have the same names in every build folder.
  set(base ${PROJECT_BINARY_DIR})
  if(SKBUILD AND TOOLCHAIN_DIR)
    # pip builds a clone in a new place each time.
    set(base ${PROJECT_SOURCE_DIR})
  endif()
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${base} ${CCACHE_PROGRAM})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
