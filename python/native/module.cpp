#include "python/native/bindings.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind declares the parameter.
NB_MODULE(_native, module) {
  module.attr("VERSION") = HOTROW_VERSION;
  hotrow::python::bind_errors(module);
  hotrow::python::bind_estimator(module);
  hotrow::python::bind_tables(module);
}
