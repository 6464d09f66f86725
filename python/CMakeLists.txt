file(GLOB environments ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages)
find_package(nanobind CONFIG REQUIRED HINTS ${environments})

# `make lint` knows nanobind's own sources by their paths.
set(CMAKE_UNITY_BUILD OFF)
# From Python 3.12 on, the module loads into any later Python too, so one wheel serves them all.
# nanobind asks for a target that CMake has only from 3.26 on.
if(NOT SKBUILD AND NOT TARGET Python::SABIModule)
  add_library(Python::SABIModule ALIAS Python::Module)
endif()
nanobind_add_module(_native NB_SUPPRESS_WARNINGS STABLE_ABI
  native/engine_call.cpp native/errors.cpp native/estimator.cpp native/module.cpp native/tables.cpp
  native/values.cpp)
target_link_libraries(_native PRIVATE hotrow_serve hotrow_train hotrow_gpu absl::cleanup)
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR})
# Nothing of the engine's may meet a symbol of the same name in PyTorch or pyarrow.
target_link_options(_native PRIVATE "LINKER:--exclude-libs,ALL")
set_target_properties(_native PROPERTIES UNITY_BUILD ON)

if(NOT SKBUILD)
  # Makes build/python a folder for PYTHONPATH.
  set(package ${CMAKE_CURRENT_BINARY_DIR}/hotrow)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  # A module that is left from another Python could be imported, or bundled, in place of this one.
  get_target_property(suffix _native SUFFIX)
  file(GLOB stale_modules ${package}/_native*.so)
  list(REMOVE_ITEM stale_modules ${package}/_native${suffix})
  if(stale_modules)
    file(REMOVE ${stale_modules})
  endif()
  file(MAKE_DIRECTORY ${package}/bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/hotrow ${package}/bin/hotrow SYMBOLIC)
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hotrow
    hotrow/*.py* hotrow/torch)
  foreach(entry ${entries})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hotrow/${entry} ${package}/${entry} SYMBOLIC)
  endforeach()
  return()
endif()

install(TARGETS _native LIBRARY DESTINATION hotrow)
install(TARGETS hotrow RUNTIME DESTINATION hotrow/bin)
# pip puts the libraries of the `cuda` extra beside the package.
set(folders lib ../nvidia/cu13/lib ../nvidia/nccl/lib)
list(TRANSFORM folders PREPEND $ORIGIN/ OUTPUT_VARIABLE from_module)
list(TRANSFORM folders PREPEND $ORIGIN/../ OUTPUT_VARIABLE from_command)
set_target_properties(_native PROPERTIES INSTALL_RPATH "${from_module}")
set_target_properties(hotrow PROPERTIES INSTALL_RPATH "${from_command}")
# Arrow is carried, so that users may have any pyarrow. OpenMP's runtime keeps its own name: PyTorch
# then shares it, where two would spin against each other.
hotrow_install_carried_libraries(hotrow/lib)
