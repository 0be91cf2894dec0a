// Serves the registry to Prometheus over HTTP, from threads of its own, for as long as it lives.
// Its port stays open until the process ends.
#pragma once

#include <memory>
#include <string>

#include "server/metrics/registry.h"

namespace gantry::metrics {

class Exporter {
 public:
  // Port 0 takes any free one.
  static Result<std::unique_ptr<Exporter>> listen(const std::string& host, int port,
                                                  const Registry& registry);
  virtual ~Exporter() = default;

  virtual int port() const = 0;
};

}  // namespace gantry::metrics
