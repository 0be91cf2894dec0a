#include "server/worker/code/module_loader.h"

#include "common/sha256.h"

namespace gantry::worker {

std::string ModuleLoader::fingerprint(const protocol::Image& image) {
  return sha256(image.code()) + image.symbol();
}

void ModuleLoader::load(protocol::Compiled compiled, const std::string& fingerprint,
                        std::function<void(const Result<SharedModule>&)> loaded) {
  Entry& entry = entries_[fingerprint];
  if (const SharedModule module = entry.module.lock()) return loaded(module);
  entry.waiting.push_back(std::move(loaded));
  if (entry.waiting.size() > 1) return;
  entry.resident = compiled.image().resident();
  background_.when_quiet(
      [this, compiled = std::move(compiled)] {
        stats_.loading.set(compiled.serial());
        auto module = device_.load(compiled.image().code(), compiled.image().symbol());
        stats_.loading.set(0);
        return module;
      },
      [this, fingerprint](auto module) { finish(fingerprint, std::move(module)); });
}

void ModuleLoader::finish(const std::string& fingerprint, Result<std::unique_ptr<device::Module>> module) {
  const auto waiting = std::exchange(entries_.at(fingerprint).waiting, {});
  Result<SharedModule> shared = module.status();
  if (module.ok()) stats_.modules.add();
  if (Entry& entry = entries_.at(fingerprint); module.ok() && entry.resident) {
    // The driver unloads resident code when the process ends.
    entry.kept = SharedModule(module->release(), [](const device::Module* /*module*/) {});
    shared = entry.kept;
    entry.module = entry.kept;
  } else if (module.ok()) {
    shared = SharedModule(module->release(), [this, fingerprint](const device::Module* unused) {
      stats_.modules.subtract();
      entries_.erase(fingerprint);
      background_.destroy_when_quiet(std::unique_ptr<const device::Module>(unused));
    });
    entries_.at(fingerprint).module = *shared;
  } else {
    entries_.erase(fingerprint);
  }
  for (const auto& loaded : waiting) loaded(shared);
}

}  // namespace gantry::worker
