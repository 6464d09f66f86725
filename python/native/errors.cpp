// The engine's exceptions and messages, as Python's.

#include <absl/strings/str_replace.h>

#include <filesystem>
#include <regex>

#include "base/text.h"
#include "embedding/guest_table.h"
#include "python/native/bindings.h"

namespace hotrow::python {
namespace {

PyObject* run_error = nullptr;
PyObject* data_error = nullptr;
PyObject* option_error = nullptr;

PyObject* define_error(nb::module_& module, const std::string& name, const char* doc,
                       nb::handle bases) {
  PyObject* type = PyErr_NewExceptionWithDoc(("hotrow." + name).c_str(), doc, bases.ptr(), nullptr);
  module.attr(name.c_str()) = nb::handle(type);
  return type;
}

void translate_error(const std::exception_ptr& exception, void* /*payload*/) {
  const auto raise = [](PyObject* type, const std::exception& error) {
    PyErr_SetObject(type, in_python_terms(printable_lines(error.what())).ptr());
  };
  try {
    std::rethrow_exception(exception);
  } catch (const BadLookup& error) {
    raise(PyExc_IndexError, error);
  } catch (const OptionError& error) {
    raise(option_error, error);
  } catch (const DataError& error) {
    raise(data_error, error);
  } catch (const Error& error) {
    raise(run_error, error);
  } catch (const std::filesystem::filesystem_error& error) {
    raise(PyExc_OSError, error);
  }
}

}  // namespace

nb::str in_python_terms(const std::string& message) {
  static const std::regex flag(R"((^|[ (])--([a-z][a-z0-9_]*))");
  const std::string text = absl::StrReplaceAll(
      std::regex_replace(message, flag, "$1`$2`"),
      {{"`help`", "hotrow.options()"}, {"`train_data`", "`X`"}, {"`val_data`", "`eval_set`"}});
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

void bind_errors(nb::module_& module) {
  run_error = define_error(module, "Error", "A failed run.", PyExc_RuntimeError);
  const nb::tuple bad_value = nb::make_tuple(nb::handle(run_error), nb::handle(PyExc_ValueError));
  data_error = define_error(module, "DataError", "Data or a model that cannot be read.", bad_value);
  option_error = define_error(module, "OptionError", "Options that cannot be used.", bad_value);
  nb::register_exception_translator(translate_error);
}

}  // namespace hotrow::python
