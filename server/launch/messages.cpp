#include "server/launch/messages.h"

#include "common/messages.h"
#include "common/module/manifest.h"

namespace gantry::launch {

std::shared_ptr<const Program> make_program(const protocol::Program& message) {
  const Signature signature = signature_of(message).value();
  std::vector<module::BundleVariant> variants;
  for (const v1::BundleVariant& variant : message.variants())
    variants.push_back(module::parse_variant(signature, variant).value());
  auto program = std::make_shared<Program>(message.digest(), message.name(), signature, variants);
  program->uses_hints = message.uses_hints();
  program->file = message.file().empty() ? message.name() + ".cu" : message.file();
  program->orders_itself = message.orders_itself();
  program->cap_variants = message.cap_variants();
  program->no_replay = message.no_replay();
  return program;
}

void write_key(const Variant& variant, protocol::VariantKey& key) {
  key.set_digest(variant.program->digest);
  const auto values = variant.specialization.values(variant.program->signature);
  key.mutable_values()->Add(values.begin(), values.end());
}

}  // namespace gantry::launch
