// Linked into every sanitized program, so that all their reports go to one file. The sanitizers' own log_path
// opens its file only at the first report, and by then a confined worker cannot.
#include <fcntl.h>

#include <cstdint>
#include <cstdlib>

extern "C" void __sanitizer_set_report_fd(void* descriptor);

[[gnu::constructor]] static void open_report_log() {
  const char* path = std::getenv("GANTRY_SANITIZER_LOG");
  const std::intptr_t log = path != nullptr ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (log >= 0) __sanitizer_set_report_fd(reinterpret_cast<void*>(log));
}
