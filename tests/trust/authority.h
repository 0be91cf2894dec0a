// A certificate authority that lasts for one test, with its files in a temporary folder.
#pragma once

#include <openssl/types.h>

#include <memory>

#include "common/files.h"
#include "gantry/client.h"

namespace gantry::testing {

class Authority {
 public:
  Authority();

  // Good for a client, and for a daemon on 127.0.0.1. An empty name gives one with no common name.
  TlsFiles issue(const std::string& name, int valid_hours = 1);
  // For a daemon on a free loopback port, which admits this authority's certificates.
  std::vector<std::string> daemon_flags(const std::vector<std::string>& more = {});

 private:
  TemporaryFolder folder_;
  std::shared_ptr<EVP_PKEY> key_;
  std::shared_ptr<X509> certificate_;
  int issued_ = 0;
};

}  // namespace gantry::testing
