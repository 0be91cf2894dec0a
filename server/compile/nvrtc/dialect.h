// Makes NVRTC take source that was written for nvcc: it supplies the names that need no #include there, and
// the standard headers.
#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>

#include "common/files.h"
#include "server/compile/unit/unit.h"

namespace gantry::compile {

// What only a compile can tell about a source. Most source is compiled once, with the first guess. The rest
// is compiled again, with what the log has shown. A Dialect is a plain value, which one compile owns.
struct Dialect {
  // The prelude defines __restrict__ away, as a kernel that waits under PDL needs.
  bool drops_restrict = false;
  // The source has functions without __device__ that are not its own host code: constexpr ones, or those of
  // cuda.h.
  bool defaults_to_device = false;
  // The integer types of the prelude that the source defines in another way. The prelude leaves them out.
  std::set<std::string> own_types{};

  bool operator==(const Dialect&) const = default;

  // The text that goes before a unit's source.
  std::string prelude() const;
  // Adapts to the log of a failed compile. It gives an error if the log shows host code.
  Status learn_from(const std::string& log);
};

// Gives a line of advice to add to the log of a compile that has failed for good, or nothing.
std::string note_on(std::string_view log);

// Writes the stand-ins for standard headers to the unit's scratch folder, and gives their folder.
Result<std::filesystem::path> write_standard_headers(const Unit& unit);

// The files of headers/, which the build embeds.
std::span<const EmbeddedFile> nvrtc_header_files();

}  // namespace gantry::compile
