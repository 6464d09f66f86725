#pragma once

#include <dlfcn.h>

#include <string>

#include "base/error.h"

/// The function `name` of a SharedLibrary, with the type that its header gives it.
#define HOTROW_FIND(library, name) reinterpret_cast<decltype(&(name))>((library).find(#name))

namespace hotrow::cuda {

/// One of the vendor's libraries, loaded for the rest of the process.
class SharedLibrary {
 public:
  SharedLibrary(std::string file, const char* product)
      : file_(std::move(file)),
        product_(product),
        handle_(require(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL))) {}

  void* find(const char* name) const { return require(dlsym(handle_, name)); }

 private:
  void* require(void* found) const {
    if (found != nullptr) return found;
    throw Error(
        "{} could not be loaded: {}. Install it, or add the directory that has {} to "
        "LD_LIBRARY_PATH. With hotrow's wheel, run: pip install 'hotrow[cuda]'",
        product_, dlerror(), file_);
  }

  std::string file_;
  const char* product_;
  void* handle_;
};

}  // namespace hotrow::cuda
