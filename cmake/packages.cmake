# Names all the system packages that are missing at once, with the command that installs them.
set(missing_packages)
foreach(entry
    absl/strings/str_split.h=libabsl-dev CLI/CLI.hpp=libcli11-dev dnnl.hpp=libdnnl-dev
    fmt/format.h=libfmt-dev  hwy/highway.h=libhwy-dev
    toml++/toml.h=libtomlplusplus-dev xxhash.h=libxxhash-dev nlohmann/json.hpp=nlohmann-json3-dev
    utf8proc.h=libutf8proc-dev zlib.h=zlib1g-dev boost/beast.hpp=libboost1.81-dev)
  string(REPLACE "=" ";" entry ${entry})
  list(POP_FRONT entry header package)
  unset(found)
  find_path(found ${header} NO_CACHE)
  if(NOT found)
    list(APPEND missing_packages ${package})
  endif()
endforeach()
if(HOTROW_PYTHON)
  include(python/forget_other_python.cmake)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  if(NOT Python_Development.Module_FOUND)
    list(APPEND missing_packages python3-dev)
  endif()
endif()

if(missing_packages)
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "hotrow needs system packages that are missing. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${names}\n"
                      "Without root, run `make clean` and set HOTROW_TOOLCHAIN=conda-forge, which fetches them.")
endif()
