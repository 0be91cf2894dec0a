// Writes a batch's items as a job file has them; docs/jobs.md has the format. Client::save_job() calls this,
// on the client's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "common/signature.h"

namespace gantry::detail {

using JobJson = nlohmann::ordered_json;

struct JobKernel {
  std::string name{};
  Signature signature{};
};

struct JobBuffer {
  std::string name{};
  ScalarType type = ScalarType::kU8;
  std::uint64_t size = 0;  // In bytes.
};

// What the job calls the handles of a batch. Each result outlives the call of to_job_items().
struct JobNames {
  std::function<Result<const JobKernel*>(std::uint64_t handle)> kernel;
  std::function<Result<const JobBuffer*>(std::uint64_t handle)> buffer;
};

// Gives an object for each item of an encoded batch. An error names the item by its index.
Result<std::vector<JobJson>> to_job_items(std::span<const std::byte> items, const JobNames& names);

// Gives the bytes as a list of numbers.
JobJson to_job_bytes(std::span<const std::byte> bytes);

}  // namespace gantry::detail
