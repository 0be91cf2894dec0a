// `gantry profile`: which items of a job's batches, or of a model's passes, take the time.
#include <variant>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/cli/trace_file.h"
#include "client/job/loaded_model.h"
#include "client/job/packing.h"
#include "client/job/timing.h"
#include "client/load/mix.h"
#include "client/src/internals.h"
#include "common/files.h"
#include "common/model/rules.h"
#include "common/text.h"

namespace gantry::cli {
namespace {

// A job with the steps that `gantry load` would send, or a model.
struct ProfiledJob {
  job::Job job;
  load::Mix mix;
};
using ProfiledFile = std::variant<ProfiledJob, model::File>;

struct NamedTiming {
  std::string name;
  std::uint32_t size = 0;  // Only a model's pass has one.
  job::Timing timing;
};

Status models_need_their_file(std::string_view cause) {
  return invalid(
      "{}. To profile a published model, give its model file or its description: the daemon does not give a "
      "model's code back",
      cause);
}

bool sends_items(const job::Step& step) {
  return std::holds_alternative<job::LaunchItem>(step) || std::holds_alternative<job::BatchStep>(step);
}

Result<ProfiledFile> read_profiled_job(std::string_view text, const std::filesystem::path& folder) {
  auto parsed = job::parse_job(text);
  GANTRY_TRY(parsed);
  job::resolve_paths(*parsed, folder);
  auto mix = load::mix_of(*parsed);
  GANTRY_TRY(mix);
  std::erase_if(*mix, [&](const load::MixEntry& entry) { return !sends_items(parsed->steps[entry.step]); });
  if (mix->empty()) return models_need_their_file("the job only calls models");
  return ProfiledFile(ProfiledJob{std::move(*parsed), std::move(*mix)});
}

Result<ProfiledFile> as_profiled(Result<model::File> file) {
  GANTRY_TRY(file);
  return ProfiledFile(std::move(*file));
}

// A description is profiled as the model that `gantry pack` makes of it. That file stays open once its folder
// is gone.
Result<ProfiledFile> read_profiled_description(const Json& json, const std::filesystem::path& folder) {
  auto description = job::parse_description(json);
  GANTRY_TRY(description);
  job::resolve_paths(description->job, folder);
  const auto scratch = TemporaryFolder::create();
  GANTRY_TRY(scratch);
  const std::filesystem::path packed = scratch->path() / "profiled.model";
  GANTRY_TRY(job::pack_model(*description, packed));
  return as_profiled(model::File::open(packed));
}

Result<ProfiledFile> read_profiled(const ProfileOptions& options) {
  const std::filesystem::path path = options.file;
  std::error_code ignored;
  if (!exists(path, ignored) && !path.has_parent_path() && !path.has_extension())
    return models_need_their_file(fmt::format("there is no file '{}'", options.file));
  if (is_regular_file(path, ignored)) {
    if (auto input = InputFile::open(path); input.ok() && model::File::recognises(*input))
      return as_profiled(model::File::open(path, std::move(*input)));
  }
  const auto text = job::read_job_file(path, options.max_job_bytes);
  GANTRY_TRY(text);
  const auto json = parse_json(*text);
  GANTRY_TRY(within(options.file, json.status()));
  auto read = json->member<Json::Object>("model") != nullptr
                  ? read_profiled_description(*json, path.parent_path())
                  : read_profiled_job(*text, path.parent_path());
  GANTRY_TRY(within(options.file, read.status()));
  return read;
}

Status check_wanted_size(const ProfiledFile& file, std::uint32_t wanted) {
  if (wanted == 0) return {};
  const auto* model = std::get_if<model::File>(&file);
  if (model == nullptr) return invalid("--size is for a model, and this file is a job");
  const auto& sizes = model->model().sizes();
  if (std::ranges::count(sizes, wanted, &v1::ModelSize::rows) != 0) return {};
  return invalid("the model has no size {}; its sizes are {}", wanted,
                 join(sizes, ", ", [](const v1::ModelSize& size) { return std::to_string(size.rows()); }));
}

// Goes through the steps in order. Those outside the mix run once, except reads and calls, which change no
// buffer.
Result<std::vector<NamedTiming>> profile_job(Client& client, const ProfiledJob& profiled,
                                             const ProfileOptions& options) {
  job::Runner runner(profiled.job, client);
  std::vector<NamedTiming> timings;
  const auto perform = [&](const job::Step& step, bool is_profiled) -> Status {
    if (std::holds_alternative<job::ReadStep>(step) || std::holds_alternative<job::CallStep>(step)) return {};
    if (!is_profiled) return runner.run(step).status();
    Batch batch;
    const auto* launch = std::get_if<job::LaunchItem>(&step);
    GANTRY_TRY(launch != nullptr
                   ? add_item(batch, *launch, runner.resources())
                   : add_items(batch, std::get<job::BatchStep>(step).items, runner.resources()));
    auto timing = job::time_batch(client, batch, options.runs);
    GANTRY_TRY(timing);
    timings.push_back({.name = profiled.mix[timings.size()].name, .timing = std::move(*timing)});
    return {};
  };
  for (std::size_t i = 0; timings.size() < profiled.mix.size(); ++i)
    GANTRY_TRY(within(fmt::format("steps[{}]", i),
                      perform(profiled.job.steps[i], profiled.mix[timings.size()].step == i)));
  return timings;
}

// Refuses a recorded model that the client's device does not fit, as publishing it would.
Status check_origin(const ConnectOptions& daemon, const Client& client, const v1::Model& model) {
  if (!model.has_origin()) return {};
  const auto status = detail::get_status(daemon);
  GANTRY_TRY(status);
  for (const v1::DeviceStatus& each : status->devices()) {
    if (each.device().index() == client.device().index) return model::check_device(model, each.device());
  }
  return {};
}

Result<std::vector<NamedTiming>> profile_model(const ConnectOptions& daemon, Client& client,
                                               const model::File& file, const ProfileOptions& options) {
  GANTRY_TRY(check_origin(daemon, client, file.model()));
  job::LoadedModel loaded(client, file);
  GANTRY_TRY(loaded.load());
  std::vector<NamedTiming> timings;
  for (const v1::ModelSize& size : file.model().sizes()) {
    if (options.size != 0 && size.rows() != options.size) continue;
    const std::string name = fmt::format("size {}", size.rows());
    const auto batch = loaded.pass(size);
    GANTRY_TRY(within(name, batch.status()));
    auto timing = job::time_batch(client, *batch, options.runs);
    GANTRY_TRY(within(name, timing.status()));
    timings.push_back({name, size.rows(), std::move(*timing)});
  }
  return timings;
}

double to_us(std::chrono::nanoseconds time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

std::string timings_text(const DeviceInfo& device, const std::vector<NamedTiming>& timings) {
  std::string text;
  for (const auto& [name, size, timing] : timings) {
    text += fmt::format("{} ({} on {})\n{}", name, counted(timing.runs, "run", "runs"),
                        printable(device.name), to_string(timing.items));
    text += fmt::format("Without profiling, {}: {:.2f} us back to back, and {:.2f} us from submit to wait.\n",
                        timing.replayed ? "replayed" : "launched directly", to_us(timing.back_to_back),
                        to_us(timing.round_trip));
    if (timing.disturbed)
      text += "Another client used the device meanwhile, so these times may be too long.\n";
    text += '\n';
  }
  return text +
         "Each item's time is its median. Profiled items do not overlap as they can with PDL, and a clock "
         "reading\n"
         "lies between them, whose cost is subtracted. So their total differs from the time without "
         "profiling.";
}

std::string timings_json(const DeviceInfo& device, const std::vector<NamedTiming>& timings) {
  using nlohmann::ordered_json;
  ordered_json batches = ordered_json::array();
  for (const auto& [name, size, timing] : timings) {
    ordered_json& batch = batches.emplace_back(ordered_json{{"name", name}});
    if (size != 0) batch["size"] = size;
    batch.update({{"runs", timing.runs},
                  {"total_us", to_us(timing.sum)},
                  {"back_to_back_us", to_us(timing.back_to_back)},
                  {"round_trip_us", to_us(timing.round_trip)},
                  {"replayed", timing.replayed},
                  {"disturbed", timing.disturbed},
                  {"items", ordered_json::array()}});
    for (const ItemProfile& item : timing.items) batch["items"].push_back(describe_item(item));
  }
  return ordered_json{{"device", device.name}, {"batches", batches}}.dump(
      -1, ' ', false, ordered_json::error_handler_t::replace);
}

// Each batch is a process of the trace, and all start together, so that they can be compared.
std::string timings_trace(const DeviceInfo& device, const std::vector<NamedTiming>& timings) {
  // A TraceFile takes the time 0 for an end that was not seen, and keeps items clear of their batch's end.
  constexpr std::chrono::nanoseconds kStart(1);
  constexpr std::chrono::nanoseconds kRoom(10);
  TraceFile trace(kStart.count());
  for (std::uint64_t process = 0; const auto& [name, size, timing] : timings) {
    trace.name_process(++process, name);
    trace.name_row(process, TraceFile::Row::kDevice, device.name);
    std::vector<ItemProfile> items = timing.items;
    for (ItemProfile& item : items) item.start += kStart;
    trace.batch(process, name, kStart.count(), (kStart + timing.sum + kRoom).count(),
                {{"runs", timing.runs}, {"back_to_back_us", to_us(timing.back_to_back)}}, items);
  }
  return std::move(trace).finish();
}

}  // namespace

int profile_command(const ConnectOptions& daemon, const ProfileOptions& options) {
  const auto file = read_profiled(options);
  Status usage = file.ok() ? check_wanted_size(*file, options.size) : file.status();
  if (usage.ok() && !options.trace.empty()) usage = check_report_file("--trace", options.trace, options.file);
  if (!usage.ok()) return complain(usage, kExitUsage);
  const auto* as_job = std::get_if<ProfiledJob>(&*file);
  remark_on_checking(as_job != nullptr && as_job->job.check);

  // The job's `on_miss` is left out, so that no fallback is timed in place of the exact variant.
  auto client = connect(daemon);
  if (!client.ok()) return complain(client.status());
  const auto timings = as_job != nullptr
                           ? profile_job(*client, *as_job, options)
                           : profile_model(daemon, *client, std::get<model::File>(*file), options);
  if (!timings.ok()) return complain(within(options.file, timings.status()));
  const DeviceInfo& device = client->device();
  const int printed =
      conclude(options.json ? timings_json(device, *timings) : timings_text(device, *timings));
  const Status saved =
      options.trace.empty() ? Status() : write_file(options.trace, timings_trace(device, *timings));
  return saved.ok() ? printed : complain(saved);
}

}  // namespace gantry::cli
