// What the supervisor's domains, clients and scopes share. The Supervisor owns it, it outlives them all, and
// only the event loop's thread uses it.
#pragma once

#include <random>

#include "server/limits/headroom.h"
#include "server/supervisor/code/variant_store.h"
#include "server/supervisor/models/catalog.h"

namespace gantry::supervisor {

struct Services {
  loop::EventLoop& loop;
  const Settings& settings;
  metrics::Registry& metrics;
  Publications::Copy copy_edition;
  // Counts the batches and calls that the other clients of that client's device have started. It gives
  // nothing while one is under way.
  std::function<std::optional<std::uint64_t>(std::uint64_t client)> work_of_others{};

  OwningThread thread{};  // The event loop's.
  // This count starts anywhere, so that handles from an earlier daemon mean nothing to this one.
  std::uint64_t handle_generation = std::random_device()();
  Trace* trace = nullptr;         // Null unless a trace is on.
  std::uint32_t busy_relays = 0;  // The gRPC clients that keep the event loop spinning.
  limits::MappingBudget mappings{};
  CodeStore recorded_code{};
  CompilerPool compilers{loop, settings};
  Gpus gpus{loop, settings, metrics, compilers};
  Publications publications{settings.limits, metrics.supervisor(), copy_edition,
                            [this](const std::string& identity, const std::string& name) {
                              return models.find(identity, name) != nullptr;
                            }};
  Catalog models{settings.limits, publications};
  ImageSource images{loop, settings, compilers, metrics.supervisor(), trace};
  VariantStore variants{images, metrics.supervisor()};
};

}  // namespace gantry::supervisor
