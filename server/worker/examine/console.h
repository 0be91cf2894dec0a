// What kernels print. The CUDA driver and host kernels both write it to the C library's stdout, and the text
// of a failed assert to its stderr. This file puts streams of its own in their place, which pass everything
// on to the process's descriptors unless it is being kept. Any thread may call the functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <thread>

namespace gantry::worker::console {

// Call it once, before the process has a second thread. Without it, the functions below find nothing.
void install();

// From start_keeping() until take_printed(), what is written to stdout is kept and not passed on. Only the
// start of a long text is kept, with a last line that says so.
void start_keeping();
std::string take_printed();

// A failed assert. Its texts are as the kernel's code holds them.
struct Assertion {
  std::string file;
  std::string line;
  std::string function;
  std::string thread;  // As in "block: [0,0,0], thread: [3,0,0]". The host device does not say.
  std::string condition;
};

// Reads the line that the CUDA driver or the C library writes for an assert. Gives nothing for any other.
std::optional<Assertion> parse_assertion(std::string_view line);
// Gives the first assert that this thread has reported, or that any has.
std::optional<Assertion> first_assertion(std::optional<std::thread::id> thread);

}  // namespace gantry::worker::console
