// What the supervisor's domains and clients share. It outlives them all, and only its thread uses it.
#pragma once

#include <random>

#include "server/metrics/registry.h"
#include "server/supervisor/publications.h"
#include "server/supervisor/variant_store.h"
#include "server/supervisor/worker_pool.h"

namespace gantry::supervisor {

struct Services {
  loop::EventLoop& loop;
  const Settings& settings;
  metrics::Registry& metrics;

  // Known once the first worker and the compiler have answered.
  v1::Device device{};
  Toolchain toolchain{};
  AddressSpace device_memory{};
  AddressSpace host_memory{};

  // Starts anywhere, so that handles from an earlier daemon mean nothing to this one.
  std::uint64_t handle_generation = std::random_device()();
  Publications publications{settings.limits, device_memory, metrics.supervisor()};
  WorkerPool workers{loop, settings};
  CompilerPool compilers{loop, settings};
  ImageSource images{loop, settings, compilers, metrics.supervisor()};
  VariantStore variants{images, metrics.supervisor()};
};

}  // namespace gantry::supervisor
