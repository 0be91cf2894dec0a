// What a worker knows of a kernel's definition. It never changes, and it never holds the source.
#pragma once

#include <string>
#include <vector>

#include "common/batch_format.h"
#include "common/signature.h"

namespace gantry::worker {

struct Program {
  Program(std::string content_digest, std::string kernel_name, Signature declared)
      : digest(std::move(content_digest)), name(std::move(kernel_name)), signature(std::move(declared)) {
    std::uint32_t bytes = 0;
    for (const Param& param : signature.params()) {
      if (!param.is_passed()) continue;
      param_offsets.push_back(bytes);
      bytes += wire::padded(param.size);
    }
    param_words = bytes / sizeof(std::uint64_t);
  }

  // Of everything in a variant's key but its hints and constants.
  std::string digest;
  std::string name;
  Signature signature;
  // Source that reads no hints has one variant for each set of constants.
  bool uses_hints = true;
  bool orders_itself = false;
  bool cap_variants = false;
  // Where the passed parameters lie in device::Op::params.
  std::vector<std::uint32_t> param_offsets;
  std::size_t param_words = 0;
};

}  // namespace gantry::worker
