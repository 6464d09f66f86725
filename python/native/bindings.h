#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace hotrow::python {

namespace nb = nanobind;

/// A message of the engine's, with flags written as the keywords that they are in Python.
nb::str in_python_terms(const std::string& message);

void bind_errors(nb::module_& module);
void bind_estimator(nb::module_& module);
void bind_tables(nb::module_& module);

}  // namespace hotrow::python
