# Makes the target hotrow_arrow: an installed Apache Arrow with Parquet, or else the headers and
# libraries that Apache ships in its pyarrow wheel. The wheel's libraries need no Python.
add_library(hotrow_arrow INTERFACE)

if(NOT SKBUILD AND NOT TOOLCHAIN_DIR)
  find_package(Parquet CONFIG QUIET)
endif()
if(Parquet_FOUND)
  target_link_libraries(hotrow_arrow INTERFACE Parquet::parquet_shared Arrow::arrow_shared)
  return()
endif()

file(GLOB wheels ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages/pyarrow)
if(SKBUILD AND NOT EXISTS "${PYARROW_DIR}")
  # pip's build environment is a new one each time.
  unset(PYARROW_DIR CACHE)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(*pyarrow.__path__)"
    OUTPUT_VARIABLE wheels OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_path(PYARROW_DIR include/parquet/arrow/reader.h PATHS ${wheels} NO_DEFAULT_PATH)
if(NOT PYARROW_DIR)
  message(FATAL_ERROR "Apache Arrow was not found. Run `make`, which installs it into .venv, or give "
                      "-DCMAKE_PREFIX_PATH for an installed Arrow, or -DPYARROW_DIR for a pyarrow package.")
endif()
file(GLOB PYARROW_LIBRARIES ${PYARROW_DIR}/libparquet.so.* ${PYARROW_DIR}/libarrow.so.*
  ${PYARROW_DIR}/libarrow_s3.so.*)
target_include_directories(hotrow_arrow SYSTEM INTERFACE ${PYARROW_DIR}/include)
target_link_libraries(hotrow_arrow INTERFACE ${PYARROW_LIBRARIES})
