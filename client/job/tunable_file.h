// A job or a model's description that has candidates, as `gantry tune` tunes it and writes it back.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "client/job/candidates.h"
#include "client/job/description.h"
#include "client/job/resources.h"
#include "gantry/tune.h"

namespace gantry::job {

// The command owns it, and the thread that uses the client uses it.
class TunableFile {
 public:
  // Gives the options for one part. Where they have no tolerance the file's holds, and the outputs are
  // always the file's.
  using OptionsFor = std::function<TuneOptions(const TunedPart& part)>;
  // Learns of each part's result as soon as there is one. An error ends the tuning.
  using OnTuned = std::function<Status(const TunedPart& part, const Tuning& tuning)>;

  // Reads the file, and checks it with every candidate. A file without candidates is an error.
  static Result<TunableFile> load(const std::filesystem::path& path, std::size_t max_bytes);

  // Tunes each part in turn. A job's steps before a tuned one run first, since they may make its inputs.
  Status tune(Client& client, const OptionsFor& options_for, const OnTuned& on_tuned);

  // Writes the file with the candidates that tune() has chosen, and with no formulas. Its relative paths
  // are changed so that they hold from its new folder.
  Status save(const std::filesystem::path& path) const;

 private:
  // Tunes one part, keeps its winner in the tree, and gives the winner's index.
  using TunePart = std::function<Result<std::size_t>(std::size_t part, Bindings& bindings,
                                                     std::vector<BufferView> outputs)>;

  TunableFile() = default;
  Status parse();
  Status tune_steps(Client& client, const TunePart& tune_part) const;
  Status tune_sizes(Client& client, const TunePart& tune_part) const;

  std::filesystem::path folder_;
  Json root_;
  std::vector<TunedPart> parts_;
  // The file with its first candidates. For a job, only the member `job` is set.
  Description first_;
  // By part and then by candidate. A size is kept as a batch step.
  std::vector<std::vector<Step>> versions_;
};

}  // namespace gantry::job
