#include "server/compile/unit/refusals.h"

#include "common/errors.h"
#include "server/compile/unit/text.h"

namespace gantry::compile {

Status refuse_textures() {
  return invalid(
      "Gantry has no textures or surfaces, so a kernel cannot use one; pass the data as a buffer, and read "
      "it through a pointer");
}

Status refuse_device_launch() {
  return invalid(
      "Gantry has no dynamic parallelism, so a kernel cannot launch a kernel or call the CUDA runtime; "
      "define each kernel on its own, and launch them one after another in a batch");
}

Status refuse_unset_constant(std::string_view name) {
  return invalid(
      "'{}' is a mutable __constant__ variable with no value; give it one in the kernel's `variables`, keep "
      "it in a buffer and pass that as a parameter, or declare it const",
      quotable(name));
}

Status refuse_value_for(std::string_view name) {
  return invalid(
      "`variables` gives '{}' a value, but the code defines no __constant__ variable of that name; write the "
      "name with its namespaces, and keep any other data in a buffer",
      quotable(name));
}

Status refuse_value_of_size(std::string_view name, std::size_t variable_bytes, std::size_t value_bytes) {
  return invalid("`variables` gives '{}' a value of {} bytes, but that variable has {}; give all of it",
                 quotable(name), value_bytes, variable_bytes);
}

}  // namespace gantry::compile
