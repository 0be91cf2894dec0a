// Tuning, and its result.
#include "client/c/handles.h"
#include "client/src/access.h"
#include "gantry/tune.h"

struct gantry_tuning {
  gantry::Tuning tuning;
  // These point into the result's messages.
  std::vector<gantry_tuned_candidate> candidates{};
};

namespace gantry::c {
namespace {

Result<TuneOptions> convert_tune_options(const gantry_tune_options* given) {
  const auto read = read_struct("gantry_tune_options", given);
  GANTRY_TRY(read);
  GANTRY_TRY(check_flags("gantry_tune_options", read->flags, GANTRY_TUNE_EXACT));
  TuneOptions options{.store_dir = text(read->store_dir),
                      .remeasure = (read->flags & GANTRY_TUNE_REMEASURE) != 0};
  if (read->tolerance != 0) options.tolerance = read->tolerance;
  if ((read->flags & GANTRY_TUNE_EXACT) != 0) options.tolerance = 0;
  for (const gantry_view& output : std::span(read->outputs, read->output_count))
    options.outputs.push_back(to_view(output));
  if (read->time_limit_ms != 0) options.time_limit = std::chrono::milliseconds(read->time_limit_ms);
  if (read->patience_ms != 0) options.patience = std::chrono::milliseconds(read->patience_ms);
  if (read->progress == nullptr) return options;
  options.progress = [call = read->progress, context = read->context](const TuneProgress& progress) {
    return call(context, std::string(to_string(progress.stage)).c_str(), progress.done, progress.total) == 0;
  };
  return options;
}

Result<Tuning> tune_batches(Client& client, std::span<const gantry_batch* const> given,
                            const gantry_tune_options* given_options) {
  const auto options = convert_tune_options(given_options);
  GANTRY_TRY(options);
  std::vector<Batch> candidates;
  for (const gantry_batch* batch : given) {
    candidates.push_back(batch->mistake.ok() ? detail::copy_of(batch->batch)
                                             : detail::mistaken_batch(batch->mistake));
  }
  return tune(client, candidates, *options);
}

}  // namespace
}  // namespace gantry::c

using namespace gantry::c;

gantry_error* gantry_tune(gantry_client* client, gantry_batch* const* candidates, size_t count,
                          const gantry_tune_options* options, gantry_tuning** tuning) {
  if (gantry_error* error = hand_over(tune_batches(client->client, {candidates, count}, options), tuning))
    return error;
  for (const auto& [status, time, finalist] : (*tuning)->tuning.candidates) {
    (*tuning)->candidates.push_back({static_cast<std::uint64_t>(time.count()), finalist ? 1 : 0,
                                     static_cast<std::int32_t>(status.code()), status.message().c_str()});
  }
  return nullptr;
}

void gantry_tuning_free(gantry_tuning* tuning) { delete tuning; }

size_t gantry_tuning_best(const gantry_tuning* tuning) { return tuning->tuning.best; }

uint64_t gantry_tuning_flags(const gantry_tuning* tuning) {
  return (tuning->tuning.from_store ? GANTRY_TUNING_FROM_STORE : 0) |
         (tuning->tuning.disturbed ? GANTRY_TUNING_DISTURBED : 0);
}

const gantry_tuned_candidate* gantry_tuning_candidate(const gantry_tuning* tuning, size_t index) {
  return index < tuning->candidates.size() ? &tuning->candidates[index] : nullptr;
}

const char* gantry_tuning_warning(const gantry_tuning* tuning, size_t index) {
  return index < tuning->tuning.warnings.size() ? tuning->tuning.warnings[index].c_str() : nullptr;
}
