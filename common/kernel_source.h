// What the client library and the daemon must agree on about a kernel's source and headers.
#pragma once

#include <cstddef>

#include "gantry/v1/session.pb.h"

namespace gantry {

inline constexpr std::size_t kMaxHeaders = 16384;

// Gives a kernel the code, headers and folders of a reload. The reload's `handle` does not count.
inline void apply_reload(const v1::ReloadKernel& reload, v1::KernelDefinition& kernel) {
  kernel.set_code(reload.code());
  for (const std::string& name : reload.absent_headers()) kernel.mutable_headers()->erase(name);
  for (const auto& [name, text] : reload.headers()) (*kernel.mutable_headers())[name] = text;
  if (!reload.include_dirs().empty()) *kernel.mutable_include_dirs() = reload.include_dirs();
  if (!reload.source_dir().empty()) kernel.set_source_dir(reload.source_dir());
}

}  // namespace gantry
