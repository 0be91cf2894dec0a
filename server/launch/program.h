// What a launch needs to know of a kernel's definition.
#pragma once

#include <string>
#include <vector>

#include "common/module/bundle_variant.h"
#include "server/launch/specialization.h"

namespace gantry::launch {

// One variant of a bundle, with what a launch of it needs worked out ahead.
struct BundleVariant : module::BundleVariant {
  Specialization key{};
  // Like Program::param_offsets, for what this variant is passed. Its literals are the parameters' last
  // words.
  std::vector<std::uint32_t> param_offsets{};
};

// A kernel's declaration and settings, without its source. It does not change once launch sites and variants
// share it, so any thread may read it.
struct Program {
  Program(std::string content_digest, std::string kernel_name, Signature declared,
          const std::vector<module::BundleVariant>& variants = {});

  // The variant of the bundle that has this key. Null if the kernel is source.
  const BundleVariant* bundle_variant_for(const Specialization& key) const {
    return bundle_variants.empty() ? nullptr : &bundle_variants[key.last_word()];
  }

  // A hash of everything in a variant's key but its hints and constants.
  std::string digest;
  std::string name;
  std::string file;  // What messages call its source.
  Signature signature;
  // Source that reads no hints has one variant for each set of constants.
  bool uses_hints = true;
  bool orders_itself = false;
  bool cap_variants = false;
  bool no_replay = false;
  // The kernel is source and has no tensors, so its arguments need the fewest checks.
  bool plain = true;
  // Where the passed parameters lie in device::Op::params. A tensor counts as one parameter.
  std::vector<std::uint32_t> param_offsets;
  std::size_t param_words = 0;
  std::size_t literal_words = 0;
  // For each parameter, its first word in device::Op::params, or its place among the constants.
  std::vector<std::uint32_t> places;
  // The variants of a bundle or a compiled module, the most specialized first. Source has none.
  std::vector<BundleVariant> bundle_variants;
};

}  // namespace gantry::launch
