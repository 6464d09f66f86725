// Scores a few rows straight from Python's objects. A frame's way through Arrow and a thread of
// its own would take many times as long as the scoring.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include "base/text.h"
#include "python/native/bindings.h"
#include "python/native/without_gil.h"
#include "serve/loaded_model.h"

namespace hotrow::python {
namespace {

using NumberArray = nb::ndarray<nb::ro, nb::ndim<1>, nb::device::cpu>;

/// Each of its methods returns false for what only a frame can hold, or explain.
class ObjectReader {
 public:
  /// `plain` turns any other object into one that is read here, or into NotImplemented.
  explicit ObjectReader(nb::handle plain) : plain_(plain) {}

  /// `values` is a list or an array with one for each row.
  bool read_column(nb::handle values, const InputColumn& input, int64_t rows, GivenColumn& column) {
    if (!nb::isinstance<nb::list>(values)) return read_array(values, rows, column);
    if (std::cmp_not_equal(nb::len(values), rows)) return false;
    column.values.reserve(rows);
    for (const nb::handle value : nb::borrow<nb::list>(values)) {
      if (!read_cell(value, input, column)) return false;
    }
    return true;
  }

  bool read_cell(nb::handle given, const InputColumn& input, GivenColumn& column) {
    const nb::handle value = simplified(given);
    if (!nb::isinstance<nb::list>(value)) {
      if (column.starts.empty()) return read_value(value, input, column);
      column.starts.push_back(std::ssize(column.values));
      return value.is_none();
    }
    if (column.starts.empty()) {
      const auto is_there = [](const CellValue& one) { return one.index() != 0; };
      if (!input.takes_lists() || std::ranges::any_of(column.values, is_there)) return false;
      column.starts.resize(std::exchange(column.values, {}).size() + 1);
    }
    for (const nb::handle item : nb::borrow<nb::list>(value)) {
      if (!read_value(simplified(item), input, column)) return false;
    }
    column.starts.push_back(std::ssize(column.values));
    return true;
  }

 private:
  nb::handle simplified(nb::handle value) {
    PyObject* object = value.ptr();
    if (PyLong_Check(object) || PyFloat_Check(object) || PyUnicode_Check(object) ||
        value.is_none() || PyList_Check(object))
      return value;
    return kept_.emplace_back(plain_(value));
  }

  bool read_value(nb::handle value, const InputColumn& input, GivenColumn& column) {
    PyObject* object = value.ptr();
    std::vector<CellValue>& values = column.values;
    if (PyBool_Check(object)) {
      values.emplace_back(std::string_view(object == Py_True ? "true" : "false"));
    } else if (PyLong_Check(object)) {
      int overflow = 0;
      values.emplace_back(int64_t{PyLong_AsLongLongAndOverflow(object, &overflow)});
      return overflow == 0;
    } else if (PyFloat_Check(object)) {
      // As a category, a fraction is its digits, and those depend on the type that it came from.
      const double number = PyFloat_AsDouble(object);
      values.emplace_back(number);
      return std::isnan(number) || number == std::trunc(number) ||
             (input.role != Role::kCategory && input.role != Role::kList);
    } else if (PyUnicode_Check(object)) {
      Py_ssize_t size = 0;
      const char* text =
          PyUnicode_AsUTF8AndSize(kept_.emplace_back(nb::borrow(value)).ptr(), &size);
      if (text == nullptr) return PyErr_Clear(), false;
      values.emplace_back(std::string_view(text, size));
    } else if (PyTuple_Check(object)) {
      values.emplace_back(TimeValue{nb::cast<double>(value[0])});
    } else {
      values.emplace_back();
      return value.is_none();
    }
    return true;
  }

  template <class T>
  static bool read_numbers(const NumberArray& array, GivenColumn& column) {
    if (array.dtype() != nb::dtype<T>()) return false;
    const auto* numbers = static_cast<const T*>(array.data());
    column.values.resize(array.size());
    for (int64_t row = 0; CellValue & value : column.values)
      value = numbers[row++ * array.stride(0)];
    return true;
  }

  static bool read_array(nb::handle values, int64_t rows, GivenColumn& column) {
    NumberArray array;
    return nb::try_cast(values, array, false) && std::cmp_equal(array.size(), rows) &&
           (read_numbers<int64_t>(array, column) || read_numbers<double>(array, column) ||
            read_numbers<float>(array, column));
  }

  nb::handle plain_;
  /// What the values point into, which another thread might otherwise free.
  std::vector<nb::object> kept_;
};

/// The predictions and the warnings, or None if the rows must go as a frame.
nb::object predict_values(LoadedModel& model, const nb::dict& columns, const nb::dict& context,
                          int64_t rows, nb::handle plain) {
  if (!model.manifest().columns || model.options().spellings != SpellingOptions())
    return nb::none();
  ObjectReader reader(plain);
  GivenRows given{rows, std::vector<GivenColumn>(model.columns().size()), true};
  for (size_t place = 0; const InputColumn& input : model.columns()) {
    GivenColumn& column = given.columns[place++];
    const nb::str name(input.name.data(), input.name.size());
    const nb::handle own = PyDict_GetItem(columns.ptr(), name.ptr());
    const nb::handle shared = own ? nullptr : PyDict_GetItem(context.ptr(), name.ptr());
    column.is_context = shared.is_valid();
    const bool is_read = own      ? reader.read_column(own, input, rows, column)
                         : shared ? reader.read_cell(shared, input, column)
                                  : input.is_optional;
    if (!is_read) return nb::none();
  }
  std::vector<double> predictions;
  std::vector<std::string> warnings;
  try {
    const WithoutGil others_may_run;
    const KeptThreadCount kept;
    predictions =
        model.predict(given, [&](const ScoringWatch& watch) { warnings = watch.warnings(); });
  } catch (const DataError&) {
    return nb::none();
  }
  nb::list texts;
  for (const std::string& warning : warnings)
    texts.append(in_python_terms(printable_lines(warning)));
  return nb::make_tuple(to_array(std::move(predictions), model.manifest().model.labels.outputs()),
                        texts);
}

}  // namespace

void bind_values(nb::module_& module) {
  end_openmp_teams_at_forks();
  module.def("predict_values", predict_values);
}

}  // namespace hotrow::python
