// The file that holds a bundle; docs/other-compilers.md has its layout. Pure functions, which are safe on
// any bytes.
#pragma once

#include <string>
#include <string_view>

#include "gantry/status.h"
#include "gantry/v1/bundle.pb.h"

namespace gantry::module {

// Views the file, which must outlive it.
struct Bundle {
  v1::Bundle manifest;
  std::string_view manifest_text;
  std::string_view code;

  std::string_view code_of(const v1::BundleVariant& variant) const {
    return code.substr(variant.offset(), variant.size());
  }
};

// Checks the version, the size and the checksum, and that each variant's code is in the file.
Result<Bundle> read_bundle(std::string_view file);

std::string write_bundle(std::string_view manifest_text, std::string_view code);

}  // namespace gantry::module
