#include <cxxabi.h>
#include <unistd.h>

#include "client/python/src/binding.h"
#include "gantry/launch.h"

namespace gantry::python {
namespace {

void translate_failure(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const nb::tuple arguments =
        nb::make_tuple(static_cast<int>(failure.status.code()), to_text(failure.status.message()),
                       to_text(failure.printed), to_texts(failure.warnings));
    PyErr_SetObject(static_cast<PyObject*>(type), arguments.ptr());
  }
}

}  // namespace

nb::str to_text(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

nb::list to_texts(const std::vector<std::string>& list) {
  nb::list texts;
  for (const std::string& bytes : list) texts.append(to_text(bytes));
  return texts;
}

void wrong_type(std::string_view subject, std::string_view wanted, nb::handle given) {
  const nb::object brief = nb::module_::import_("reprlib").attr("repr")(given);
  throw nb::type_error(
      fmt::format("{} takes {}, not {}", subject, wanted, nb::cast<std::string>(brief)).c_str());
}

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (abi::__forced_unwind&) {
    // Python ends a daemon thread here when it exits. Unwinding C++ frames would abort the process.
    while (true) pause();
  }
}

}  // namespace gantry::python

NB_MODULE(_native, module) {
  using namespace gantry::python;
  // Objects that a daemon thread holds at exit are no leak.
  nb::set_leak_warnings(false);
  nb::object error = nb::module_::import_("gantry._values").attr("Error");
  nb::register_exception_translator(translate_failure, error.release().ptr());
  module.attr("NO_HINT") = gantry::kNoHint;
  module.attr("EQUALS_ONE") = gantry::kEqualsOne;
  bind_views(module);
  bind_batch(module);
  bind_ticket(module);
  bind_client(module);
  bind_saving(module);
  bind_tuning(module);
  bind_model(module);
}
