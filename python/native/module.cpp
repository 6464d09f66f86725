#include "python/native/bindings.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind declares the parameter.
NB_MODULE(_native, module) {
  // PyTorch keeps modules, and so tables, alive until the process ends.
  nanobind::set_leak_warnings(false);
  module.attr("VERSION") = HOTROW_VERSION;
  hotrow::python::bind_errors(module);
  hotrow::python::bind_estimator(module);
  hotrow::python::bind_values(module);
  hotrow::python::bind_tables(module);
}
