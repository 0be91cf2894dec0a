// The `tune` key of a job's step or of a model, and the formulas that it governs. See docs/tuning.md.
//
// Candidates are settled in the JSON tree, before the parser of jobs or of descriptions sees it, so those
// know nothing of formulas. The functions are pure, and safe on any tree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/json_tree.h"

namespace gantry::job {

inline constexpr std::size_t kMaxCandidates = 4096;

// The value of each setting of one candidate, in the order of the file.
using Settings = Json::Object;

// Gives text such as "TILE=32 UNROLL=2".
std::string to_string(const Settings& settings);

// A step, or one size of a model, that has candidates.
struct TunedPart {
  // Gives "steps[3]" or "model.sizes.8".
  std::string place() const;

  // A step has its index, and a size has its number of rows.
  std::optional<std::size_t> step{};
  std::uint32_t size = 0;
  std::optional<double> tolerance{};
  std::vector<std::string> outputs{};  // The names of buffers.
  std::vector<Settings> candidates{};
  // For each candidate, the step or the list of items, with values in place of its formulas.
  std::vector<Json> versions{};
};

// Gives the parts of a job or a description that have candidates, with up to `most` candidates each. An error
// starts with its place.
Result<std::vector<TunedPart>> find_tuned_parts(const Json& root, std::size_t most = SIZE_MAX);

// Puts one candidate's version in the place of the part, which must have been found in this tree, and removes
// the `tune` key.
void settle(Json& root, const TunedPart& part, std::size_t candidate);

// Settles every part with its first candidate, which is what runs before tuning.
Status settle_first_candidates(Json& root);

// Gives null unless `json` is an object that has the key.
Json* find_member(Json& json, std::string_view key);

}  // namespace gantry::job
