# Compiler settings for all of hotrow's own code.
add_library(hotrow_flags INTERFACE)
target_include_directories(hotrow_flags INTERFACE ${PROJECT_SOURCE_DIR}/src)
# errno and floating-point traps are never read, and honouring them stops loops from vectorising.
set(host_flags -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-math-errno -fno-trapping-math)
# The Python module needs position-independent code, which would otherwise not be inlined.
list(APPEND host_flags -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises this on correct uses of std::string (its bug 105651).
  list(APPEND host_flags -Wno-restrict)
endif()
# conda-forge's compiler raises false warnings inside fmt.
if(HOTROW_WERROR AND NOT TOOLCHAIN_DIR)
  list(APPEND host_flags -Werror)
endif()
if(HOTROW_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  list(APPEND host_flags ${sanitizers} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  target_link_options(hotrow_flags INTERFACE ${sanitizers})
endif()
target_compile_options(hotrow_flags INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

# hotrow_layer(NAME [SOURCES ...] USES ...) makes the static library hotrow_NAME, by default from
# every .cpp file in and below its folder.
function(hotrow_layer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  set(mode BATCH)
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cpp)
    hotrow_group_sources(${ARG_SOURCES})
    set(CMAKE_UNITY_BUILD ON)
    set(mode GROUP)
  endif()
  add_library(hotrow_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(hotrow_${name} PUBLIC hotrow_flags ${ARG_USES})
  set_target_properties(hotrow_${name} PROPERTIES UNITY_BUILD_MODE ${mode})
endfunction()

# A folder's files share heavy headers, and compile several times faster together. They go in groups
# that are small enough to rebuild quickly, or all in one where CMAKE_UNITY_BUILD is set.
function(hotrow_group_sources)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    list(APPEND earlier_${folder} ${source})
    list(LENGTH earlier_${folder} place)
    math(EXPR group "(${place} - 1) / 6")
    if(CMAKE_UNITY_BUILD)
      set(group all)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${group})
  endforeach()
endfunction()

# For a layer that only directs the work of others. Its JSON and option templates compile in about
# half the time.
function(hotrow_optimise_lightly name)
  target_compile_options(hotrow_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()
