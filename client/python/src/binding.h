// What the parts of the extension module share: errors, the GIL, and each part's entry.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "common/errors.h"

namespace gantry::python {

namespace nb = nanobind;
using namespace nb::literals;

// Becomes gantry.Error. It can be thrown without the GIL.
struct Failure : std::exception {
  explicit Failure(Status cause) : status(std::move(cause)) {}
  Status status;
  // A checked batch's failure has these too.
  std::string printed;
  std::vector<std::string> warnings;
};

// Bytes that are not UTF-8 become U+FFFD, since a compiler quotes source and a kernel prints in any encoding.
nb::str to_text(const std::string& bytes);
nb::list to_texts(const std::vector<std::string>& list);

inline void check(const Status& status) {
  if (!status.ok()) throw Failure(status);
}

template <typename T>
T take(Result<T> result) {
  check(result.status());
  return std::move(result).value();
}

[[noreturn]] void wrong_type(std::string_view subject, std::string_view wanted, nb::handle given);

template <typename T>
T convert(nb::handle value, std::string_view subject, std::string_view wanted) {
  T converted{};
  if (!nb::try_cast(value, converted)) wrong_type(subject, wanted, value);
  return converted;
}

// Other Python threads run while this lives.
class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* thread_;
};

void bind_views(nb::module_& module);
void bind_batch(nb::module_& module);
void bind_ticket(nb::module_& module);
void bind_client(nb::module_& module);
void bind_saving(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_model(nb::module_& module);

}  // namespace gantry::python
