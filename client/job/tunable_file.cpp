#include "client/job/tunable_file.h"

#include <cstring>
#include <random>

#include "client/job/files.h"
#include "client/job/parse.h"
#include "client/job/runner.h"
#include "client/src/access.h"
#include "common/errors.h"
#include "common/json_text.h"
#include "common/output_file.h"

namespace gantry::job {
namespace {

// A step that cannot be built gives a batch with that mistake, which drops only its own candidate.
Batch candidate_batch(const Step& step, Bindings& bindings) {
  Batch batch;
  const auto* launch = std::get_if<LaunchItem>(&step);
  Status built = launch != nullptr ? add_item(batch, *launch, bindings)
                                   : add_items(batch, std::get<BatchStep>(step).items, bindings);
  return built.ok() ? std::move(batch) : detail::mistaken_batch(std::move(built));
}

// Gives rows that differ from each other where the model allows that, so that a candidate which mixes rows
// up is found. The first row is the sample's, and so are all rows of integers that have no range.
Result<std::vector<std::byte>> trial_rows(const PortDefinition& input, std::size_t bytes) {
  const auto& [name, type, shape, range] = input.tensor;
  const auto sample = pack(type, input.sample, fmt::format("the sample's {}", name));
  GANTRY_TRY(sample);
  std::mt19937_64 random;
  std::vector<std::byte> rows(bytes);
  for (std::size_t at = 0; at < bytes; at += size_of(type)) {
    std::uint64_t bits = 0;
    if (range && range->min <= range->max && at >= sample->size()) {
      bits = std::uniform_int_distribution(range->min, range->max)(random);
    } else if (!is_integer(type) && type != ScalarType::kBool && at >= sample->size()) {
      GANTRY_TRY(move_into(bits, encode(type, std::uniform_real_distribution(-1.0, 1.0)(random))));
    } else if (!sample->empty()) {
      std::memcpy(&bits, &(*sample)[at % sample->size()], size_of(type));
    }
    std::memcpy(&rows[at], &bits, size_of(type));
  }
  return rows;
}

// Calls `visit` with each element of a list or each member of an object, and does nothing for null.
template <typename Visit>
void each_child(Json* parent, const Visit& visit) {
  if (parent == nullptr) return;
  if (auto* list = std::get_if<Json::Array>(&parent->value)) {
    for (Json& element : *list) visit(element);
  } else if (auto* object = std::get_if<Json::Object>(&parent->value)) {
    for (auto& member : *object) visit(member.second);
  }
}

// Options that name a folder wrongly stay as they are, and are reported when the kernel is used.
void prefix_include_options(Json& list, const std::filesystem::path& old_folder,
                            const std::filesystem::path& prefix) {
  std::vector<std::string> options;
  each_child(&list, [&](Json& option) { options.push_back(std::get<std::string>(option.value)); });
  // The dot marks the folders that were given as relative paths.
  const std::string start = old_folder / "./";
  const auto folders = detail::take_include_options(options, start);
  if (!folders.ok()) return;
  for (const std::string& folder : *folders)
    options.push_back("-I" +
                      (folder.starts_with(start) ? (prefix / folder.substr(start.size())).string() : folder));
  Json::Array changed;
  for (std::string& option : options) changed.push_back({std::move(option)});
  list.value = std::move(changed);
}

// Puts `prefix` before each relative path of a tree that its parser has accepted.
void prefix_paths(Json& root, const std::filesystem::path& old_folder, const std::filesystem::path& prefix) {
  const auto change = [&](Json& path) { path.value = (prefix / std::get<std::string>(path.value)).string(); };
  each_child(find_member(root, "buffers"), [&](Json& buffer) {
    if (Json* file = find_member(buffer, "file")) change(*file);
  });
  each_child(find_member(root, "kernels"), [&](Json& kernel) {
    if (Json* source = find_member(kernel, "source")) change(*source);
    if (Json* tree = find_member(kernel, "header_tree")) each_child(find_member(*tree, "files"), change);
    each_child(find_member(kernel, "include_dirs"), change);
    if (Json* options = find_member(kernel, "options")) prefix_include_options(*options, old_folder, prefix);
  });
}

}  // namespace

Result<TunableFile> TunableFile::load(const std::filesystem::path& path, std::size_t max_bytes) {
  const auto text = read_job_file(path, max_bytes);
  GANTRY_TRY(text);
  TunableFile file;
  file.folder_ = path.parent_path();
  GANTRY_TRY(within(path.string(), move_into(file.root_, parse_json(*text))));
  GANTRY_TRY(within(path.string(), file.parse()));
  return file;
}

Status TunableFile::parse() {
  GANTRY_TRY(move_into(parts_, find_tuned_parts(root_)));
  GANTRY_TRY(find_member(root_, "model") != nullptr ? move_into(first_, parse_description(root_))
                                                    : move_into(first_.job, read_job(root_)));
  if (parts_.empty()) return invalid("there is nothing to tune; give a step or the model a `tune` key");
  resolve_paths(first_.job, folder_);
  for (const TunedPart& part : parts_) {
    std::vector<Step>& steps = versions_.emplace_back();
    for (std::size_t i = 0; i < part.versions.size(); ++i) {
      Status mismatch;
      const Node node(part.versions[i], mismatch);
      steps.push_back(part.step ? read_lone_step(node, first_.job) : BatchStep{read_items(node, first_.job)});
      GANTRY_TRY(within(fmt::format("{}, with {}", part.place(), to_string(part.candidates[i])), mismatch));
    }
  }
  return {};
}

Status TunableFile::tune(Client& client, const OptionsFor& options_for, const OnTuned& on_tuned) {
  const auto tune_part = [&](std::size_t index, Bindings& bindings,
                             std::vector<BufferView> outputs) -> Result<std::size_t> {
    const TunedPart& part = parts_[index];
    std::vector<Batch> candidates;
    for (const Step& version : versions_[index]) candidates.push_back(candidate_batch(version, bindings));
    TuneOptions options = options_for(part);
    if (!options.tolerance) options.tolerance = part.tolerance ? part.tolerance : first_.tolerance;
    options.outputs = std::move(outputs);
    const auto tuning = gantry::tune(client, candidates, options);
    GANTRY_TRY(within(part.place(), tuning.status()));
    settle(root_, part, tuning->best);
    GANTRY_TRY(on_tuned(part, *tuning));
    return tuning->best;
  };
  return parts_.front().step ? tune_steps(client, tune_part) : tune_sizes(client, tune_part);
}

Status TunableFile::tune_steps(Client& client, const TunePart& tune_part) const {
  Runner runner(first_.job, client);
  for (std::size_t index = 0, part = 0;; ++index) {
    const std::string place = fmt::format("steps[{}]", index);
    const Step* step = &first_.job.steps[index];
    if (parts_[part].step == index) {
      std::vector<BufferView> outputs;
      for (const std::string& name : parts_[part].outputs) {
        const auto buffer = runner.resources().buffer(name);
        GANTRY_TRY(within(place, buffer.status()));
        outputs.push_back((*buffer)->view);
      }
      const auto best = tune_part(part, runner.resources(), std::move(outputs));
      GANTRY_TRY(best);
      step = &versions_[part][*best];
      if (++part == parts_.size()) return {};
    }
    if (!std::holds_alternative<ReadStep>(*step)) GANTRY_TRY(within(place, runner.run(*step).status()));
  }
}

Status TunableFile::tune_sizes(Client& client, const TunePart& tune_part) const {
  Resources resources(first_.job, client);
  for (const PortDefinition& input : first_.inputs) {
    const auto buffer = resources.buffer(input.tensor.name);
    GANTRY_TRY(buffer);
    const auto rows = trial_rows(input, (*buffer)->view.size);
    GANTRY_TRY(rows);
    GANTRY_TRY(client.write((*buffer)->view, *rows));
  }
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    std::vector<BufferView> outputs;
    for (const PortDefinition& output : first_.outputs) {
      const auto buffer = resources.buffer(output.tensor.name);
      GANTRY_TRY(buffer);
      outputs.push_back((*buffer)->view);
      outputs.back().size = output.tensor.elements() * size_of(output.tensor.type) * parts_[part].size;
    }
    GANTRY_TRY(tune_part(part, resources, std::move(outputs)));
  }
  return {};
}

Status TunableFile::save(const std::filesystem::path& path) const {
  Json tuned = root_;
  // The paths in a file that goes to a pipe hold from the working folder.
  std::error_code unknown;
  const auto folder = std::filesystem::is_other(path, unknown) ? "" : path.parent_path();
  const auto prefix = std::filesystem::relative("." / folder_, "." / folder, unknown);
  if (unknown) return system_error("find the folder of " + path.string(), unknown.value());
  if (prefix != ".") prefix_paths(tuned, folder_, prefix);
  auto file = OutputFile::create(path);
  GANTRY_TRY(file);
  GANTRY_TRY(file->append(to_file_text(tuned)));
  return file->commit();
}

}  // namespace gantry::job
