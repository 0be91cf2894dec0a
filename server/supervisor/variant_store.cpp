#include "server/supervisor/variant_store.h"

#include "common/messages.h"

namespace gantry::supervisor {
namespace {

// Once may be a coincidence: another client's kernel can fault during a load.
constexpr int kMaxLoadCrashes = 2;

VariantStore::Key key_of(const VariantStore::Holder& holder, const protocol::VariantKey& variant) {
  return {holder.identity(), variant.digest(), {variant.values().begin(), variant.values().end()}};
}

}  // namespace

void VariantStore::want(Holder& holder, std::uint64_t client, const SharedDefinition& definition,
                        const protocol::VariantKey& variant) {
  const auto [position, is_new] =
      entries_.try_emplace(key_of(holder, variant), Entry{definition, ++serials_});
  Entry& entry = position->second;
  entry.holders.insert(&holder);
  if (is_new) return compile(position, client);
  if (!entry.image) return;
  if (entry.load_crashes < kMaxLoadCrashes) return deliver(holder, position, Resolution::kCache);
  deliver(holder, position, Resolution::kCache, invalid("loading this kernel crashes the worker"));
  release(holder, position);
}

void VariantStore::replace(Holder& holder, std::uint64_t client, const protocol::VariantKey& variant) {
  const auto position = entries_.find(key_of(holder, variant));
  if (position == entries_.end() || !position->second.image) return;
  position->second.image.reset();
  stats_.variants.subtract();
  compile(position, client);
}

void VariantStore::compile(Position position, std::uint64_t client) {
  const auto request = [this, position] {
    stats_.compiles.add();
    protocol::CompileRequest made;
    *made.mutable_kernel() = position->second.definition->kernel;
    made.set_target(toolchain_.target);
    made.mutable_values()->Add(position->first.values.begin(), position->first.values.end());
    return made;
  };
  compilers_.compile(client, request, [this, position](Result<protocol::CompileResponse> response) {
    if (response.ok()) return finish(position, std::move(*response->mutable_image()), Resolution::kCompiled);
    stats_.compile_failures.add();
    finish(position, response.status(), Resolution::kCompiled);
  });
}

void VariantStore::finish(Position position, Result<protocol::Image> image, Resolution origin) {
  Entry& entry = position->second;
  if (image.ok()) entry.image = std::move(*image);
  for (Holder* holder : entry.holders) deliver(*holder, position, origin, image.status());
  if (image.ok() && !entry.holders.empty()) {
    stats_.variants.add();
  } else {
    entries_.erase(position);
  }
}

void VariantStore::deliver(Holder& holder, Position position, Resolution origin, const Status& failure) {
  const auto& [key, entry] = *position;
  protocol::Compiled compiled;
  *compiled.mutable_program() = entry.definition->program;
  compiled.mutable_values()->Add(key.values.begin(), key.values.end());
  compiled.set_origin(to_message(origin));
  compiled.set_serial(entry.serial);
  set_error(compiled, failure);
  if (failure.ok()) {
    compiled.mutable_image()->set_code(entry.image->code());
    compiled.mutable_image()->set_symbol(entry.image->symbol());
    compiled.mutable_image()->set_waits(entry.image->waits());
  }
  holder.deliver(std::move(compiled));
}

void VariantStore::deliver_all(Holder& holder) {
  for (auto position = entries_.begin(); position != entries_.end(); ++position) {
    const Entry& entry = position->second;
    if (entry.image && entry.load_crashes < kMaxLoadCrashes && entry.holders.contains(&holder)) {
      deliver(holder, position, Resolution::kCache);
    }
  }
}

void VariantStore::blame(std::uint64_t serial) {
  for (auto& [key, entry] : entries_) {
    if (entry.serial == serial) ++entry.load_crashes;
  }
}

void VariantStore::release(Holder& holder, const protocol::VariantKey& variant) {
  if (const auto position = entries_.find(key_of(holder, variant)); position != entries_.end())
    release(holder, position);
}

void VariantStore::release_all(Holder& holder) {
  for (auto position = entries_.begin(); position != entries_.end();) position = release(holder, position);
}

// An entry that is compiling stays until finish().
VariantStore::Position VariantStore::release(Holder& holder, Position position) {
  Entry& entry = position->second;
  entry.holders.erase(&holder);
  if (!entry.holders.empty() || !entry.image) return std::next(position);
  stats_.variants.subtract();
  return entries_.erase(position);
}

}  // namespace gantry::supervisor
