# FindPython keeps the last interpreter's version and headers in the cache, and then rejects them for
# the next one. This drops them when a configured folder is given another Python.
if(NOT "${Python_EXECUTABLE}" STREQUAL "${HOTROW_LAST_PYTHON}")
  get_cmake_property(cached CACHE_VARIABLES)
  list(FILTER cached INCLUDE REGEX "^_Python_")
  foreach(name ${cached} NB_SUFFIX NB_SUFFIX_S)
    unset(${name} CACHE)
  endforeach()
  set(HOTROW_LAST_PYTHON "${Python_EXECUTABLE}" CACHE INTERNAL "")
endif()
