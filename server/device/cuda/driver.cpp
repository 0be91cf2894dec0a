#include "server/device/cuda/driver.h"

#include <dlfcn.h>

#include "common/errors.h"

namespace gantry::device {
namespace {

template <typename Function>
Status find(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (function != nullptr) return {};
  return error(Code::kFailedPrecondition, "the NVIDIA driver is too old: it lacks {}; install 550 or later",
               symbol);
}

Result<Driver> open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return error(Code::kFailedPrecondition, "no NVIDIA driver: {}", dlerror());
  Driver driver;
#define GANTRY_TEXT(symbol) #symbol
#define GANTRY_FIND(name) GANTRY_TRY(find(library, GANTRY_TEXT(name), driver.name));
  GANTRY_DRIVER_FUNCTIONS(GANTRY_FIND)
  const Status started = driver.check(driver.cuInit(0), "find a GPU");
  if (!started.ok()) return Status(Code::kFailedPrecondition, started.message());
  return driver;
}

}  // namespace

Status Driver::failure(CUresult result, std::string_view action) const {
  const char* name = nullptr;
  const char* words = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS || cuGetErrorString(result, &words) != CUDA_SUCCESS) {
    return error(Code::kInternal, "cannot {}: CUDA error {}", action, static_cast<int>(result));
  }
  const Code code = result == CUDA_ERROR_OUT_OF_MEMORY ? Code::kResourceExhausted : Code::kInternal;
  return error(code, "cannot {}: {} ({})", action, words, name);
}

Result<const Driver*> load_driver() {
  static const Result<Driver> driver = open_driver();
  GANTRY_TRY(driver);
  return &driver.value();
}

}  // namespace gantry::device
