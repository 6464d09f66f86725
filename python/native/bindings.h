#pragma once

#include <nanobind/nanobind.h>

#include <nanobind/ndarray.h>
#include <string>
#include <vector>

namespace hotrow::python {

namespace nb = nanobind;

/// A message of the engine's, with flags written as the keywords that they are in Python.
nb::str in_python_terms(const std::string& message);

void bind_errors(nb::module_& module);
void bind_estimator(nb::module_& module);
void bind_tables(nb::module_& module);

void bind_values(nb::module_& module);

template <class T>
nb::ndarray<nb::numpy, T> to_array(std::vector<T> values, size_t columns) {
  auto* kept = new std::vector<T>(std::move(values));
  const nb::capsule owner(kept,
                          [](void* data) noexcept { delete static_cast<std::vector<T>*>(data); });
  return {kept->data(), {kept->size() / columns, columns}, owner};
}

}  // namespace hotrow::python
