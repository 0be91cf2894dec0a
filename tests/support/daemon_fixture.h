// A private daemon for each test, on each device and over each transport.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>

#include "client/src/internals.h"
#include "client/src/local_daemon.h"
#include "gantry/gantry.h"
#include "tests/support/status_matchers.h"

namespace gantry::testing {

struct Setting {
  std::string device;
  Transport transport;
};

void PrintTo(const Setting& setting, std::ostream* out);

// Whether a daemon can open a GPU here.
bool has_gpu();

// Polls until the condition holds. False after a minute, which only a hang takes.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

// GANTRY_TEST_DEVICE in the environment keeps a run to one device.
class DaemonTest : public ::testing::TestWithParam<Setting> {
 protected:
  void SetUp() override;
  // The daemon must exit with 0.
  void TearDown() override;

  // A test that needs flags calls this first. Otherwise the daemon starts when it is first used.
  void start(const std::vector<std::string>& flags = {});
  detail::LocalDaemon& daemon();
  ConnectOptions options() { return daemon().options(GetParam().transport); }
  Client connect() { return must(gantry::connect(options())); }
  bool on_gpu() const { return GetParam().device == "cuda"; }

  v1::GetStatusResponse status() { return must(detail::get_status(options())); }
  std::uint64_t resolutions(Resolution how) { return status().resolutions(static_cast<int>(how)).count(); }
  // The value of a series, such as `gantry_launches_total{transport="shm"}`, scraped over HTTP.
  double metric(const std::string& series);

 private:
  std::optional<detail::LocalDaemon> daemon_;
};

inline auto every_setting() {
  return ::testing::Values(Setting{"host", Transport::kSharedMemory}, Setting{"host", Transport::kGrpc},
                           Setting{"cuda", Transport::kSharedMemory}, Setting{"cuda", Transport::kGrpc});
}

// For behaviour in which the transport plays no part.
inline auto each_device() {
  return ::testing::Values(Setting{"host", Transport::kSharedMemory},
                           Setting{"cuda", Transport::kSharedMemory});
}

}  // namespace gantry::testing

// Declares a suite of DaemonTests for these settings.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GANTRY_SUITE(name, settings)                    \
  class name : public ::gantry::testing::DaemonTest {}; \
  INSTANTIATE_TEST_SUITE_P(, name, ::gantry::testing::settings, ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
