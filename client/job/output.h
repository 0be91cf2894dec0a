// What steps print: each function gives one JSON object, on one line, without the line's end.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "common/scalar.h"
#include "common/signature.h"
#include "gantry/launch.h"
#include "gantry/model.h"
#include "gantry/status.h"

namespace gantry::job {

// What the checked batches of one step have printed and been warned of. It is a plain value.
struct Remarks {
  // Keeps each warning once, and the first 16 MiB of what is printed.
  void add(const BatchReport& report);

  std::string printed{};
  std::vector<std::string> warnings{};
};

// Adds `printed` and `warnings` to a step's line, each unless it is empty.
std::string with_remarks(std::string line, const Remarks& remarks);

std::string format_launch(const LaunchReport& report, const Signature& signature);
std::string format_values(ScalarType type, std::span<const std::byte> elements);
// Each output must have its type.
std::string format_answer(std::span<const ModelOutput> outputs, std::uint64_t generation);
std::string format_error(const Status& status);

}  // namespace gantry::job
