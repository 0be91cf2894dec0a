#include <CLI/CLI.hpp>
#include <exception>

#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/load/units.h"

namespace gantry::cli {
namespace {

void add_job_file(CLI::App& command, std::string& file, std::size_t& max_bytes) {
  command.add_option("JOB", file, "The job file")->type_name("FILE")->required();
  command.add_option("--max-job-bytes", max_bytes, "The largest job file to read, as in 128MiB")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(std::int64_t{1}, std::numeric_limits<std::int64_t>::max()).description(""))
      ->capture_default_str();
}

CLI::App* add_command(CLI::App& app, const std::string& name, const std::string& description, bool& json) {
  CLI::App* command = app.add_subcommand(name, description);
  command->add_flag("--json", json, "Print JSON");
  return command;
}

CLI::Option* add_kernel(CLI::App& command, std::string& kernel) {
  return command.add_option("KERNEL", kernel, "A name that `gantry kernels` shows");
}

void add_transport(CLI::App& command, ConnectOptions& daemon) {
  command
      .add_option_function<std::string>(
          "--transport",
          [&](const std::string& name) {
            daemon.transport = name == "grpc" ? Transport::kGrpc : Transport::kSharedMemory;
          },
          "How batches travel (default: shm)")
      ->check(CLI::IsMember({"shm", "grpc"}));
}

// A `span` may be a bare number of seconds.
template <typename Time>
CLI::Option* add_time(CLI::App& command, const std::string& name, Time& time, bool span,
                      const std::string& description) {
  const auto store = [&time, name, span](const std::string& text) {
    const auto parsed = load::parse_time(text, span);
    if (!parsed.ok()) throw CLI::ValidationError(name, parsed.status().message());
    if constexpr (std::is_same_v<Time, std::chrono::milliseconds>) {
      time = std::chrono::ceil<Time>(*parsed);
    } else {
      time = *parsed;
    }
  };
  return command.add_option_function<std::string>(name, store, description)->type_name("TIME");
}

CLI::App* add_load(CLI::App& app, LoadOptions& options, ConnectOptions& daemon) {
  CLI::App* command =
      add_command(app, "load", "Send a job's batches from many processes; show latency", options.json);
  load::Plan& plan = options.plan;
  add_job_file(*command, options.job_file, options.max_job_bytes);
  add_transport(*command, daemon);
  command->add_option("--clients", plan.clients, "Client processes (default: 1)")
      ->type_name("N")
      ->check(CLI::Range(1U, load::kMaxClients).description(""));
  CLI::Option* rate =
      command->add_option("--rate", plan.rate, "Batches a second, of all clients (default: a closed loop)")
          ->type_name("N");
  command->add_flag("--poisson", plan.poisson, "Send at random times, not at even ones");
  const CLI::Option* duration = add_time(*command, "--duration", plan.duration, true,
                                         "How long to measure (default: 10s; 2s a rate in a sweep)");
  add_time(*command, "--warmup", plan.warm_up, true,
           "Load before that (default: 1s); 0 also measures first misses");
  CLI::Option* limit =
      add_time(*command, "--p99", plan.p99_limit, false, "Fail if p99 is above this, as in 500us");
  CLI::Option* sweep =
      command->add_flag("--sweep", plan.sweep, "Find the highest rate within --p99")->needs(limit);
  command->add_option("--depth", plan.depth, "Batches in flight for a client of a closed loop (default: 1)")
      ->type_name("N")
      ->check(CLI::Range(1U, load::kMaxDepth).description(""))
      ->excludes(rate, sweep);
  command
      ->add_option_function<int>(
          "--spin-us", [&](int time) { daemon.spin = std::chrono::microseconds(time); },
          "How long a client spins before it sleeps")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000).description(""));
  command->add_flag_callback(
      "--no-split", [&plan] { plan.split = false; }, "Save the cost of telling hits from misses");
  command->add_option("--html", options.html, "Also write a report with plots")->type_name("FILE");
  command->add_flag("--quiet", options.quiet, "Show no progress");
  command->callback([&plan, rate, duration] {
    if (!rate->empty() && !(plan.rate >= load::kMinRate && plan.rate <= load::kMaxRate))
      throw CLI::ValidationError("--rate",
                                 "give 0.001 to 1e9 batches a second, or leave it out for a closed loop");
    if (plan.poisson && !plan.rate && !plan.sweep) throw CLI::RequiresError("--poisson", "--rate or --sweep");
    if (plan.duration.count() == 0) throw CLI::ValidationError("--duration", "it must be above 0");
    if (plan.sweep && duration->empty()) plan.duration = std::chrono::seconds(2);
  });
  return command;
}

CLI::App* add_profile(CLI::App& app, ProfileOptions& options, ConnectOptions& daemon) {
  CLI::App* profile =
      add_command(app, "profile", "Time each item of a job's batches or of a model", options.json);
  add_job_file(*profile, options.file, options.max_job_bytes);
  profile->get_option("JOB")->description("A job file, a model file or a model's description");
  add_transport(*profile, daemon);
  profile->add_option("--size", options.size, "For a model, only this number of rows (default: each size)")
      ->type_name("N")
      ->check(CLI::Range(1, INT32_MAX).description(""));
  profile
      ->add_option("--runs", options.runs, "How many runs to profile (default: 0.2 s of them, from 5 to 500)")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000).description(""));
  profile->add_option("-o,--trace", options.trace, "Also write the items as a trace, for Perfetto")
      ->type_name("FILE");
  return profile;
}

CLI::App* add_tune(CLI::App& app, TuneCommandOptions& options, ConnectOptions& daemon) {
  CLI::App* tune = add_command(app, "tune", "Find the fastest candidates of a job or a model", options.json);
  TuneOptions& tuning = options.tuning;
  add_job_file(*tune, options.file, options.max_job_bytes);
  tune->get_option("JOB")->description("A job file or a model's description, with a `tune` key");
  add_transport(*tune, daemon);
  tune->add_option("-o,--output", options.output, "Also write the file with the winners")->type_name("FILE");
  tune->add_option("--tolerance", tuning.tolerance, "How far floats may be from the first candidate's")
      ->type_name("X")
      ->check(CLI::Range(0.0, 1e30).description(""));
  tune->add_option("--store-dir", tuning.store_dir,
                   "Where results are kept (default: $GANTRY_TUNING_DIR, else ~/.cache/gantry-tuning)")
      ->type_name("DIR");
  tune->add_flag("--remeasure", tuning.remeasure, "Measure even if a result is kept");
  add_time(*tune, "--time-limit", tuning.time_limit, true,
           "Drop a candidate that runs longer (default: 10s)");
  add_time(*tune, "--patience", tuning.patience, true, "How long to retake disturbed timings (default: 3s)");
  tune->add_flag("--quiet", options.quiet, "Show no progress");
  tune->callback([&tuning] {
    if (tuning.time_limit.count() == 0) throw CLI::ValidationError("--time-limit", "it must be above 0");
  });
  return tune;
}

CLI::App* add_top(CLI::App& app, TopOptions& options) {
  CLI::App* top =
      add_command(app, "top", "Watch what each client and kernel is doing; q ends it", options.json);
  add_time(*top, "--interval", options.interval, true, "Between two displays (default: 1s)");
  top->add_option("--count", options.count, "Print this many, one after the other, and exit")
      ->type_name("N")
      ->check(CLI::Range(1, INT32_MAX).description(""));
  top->callback([&options] {
    if (options.interval < std::chrono::milliseconds(10))
      throw CLI::ValidationError("--interval", "it must be at least 10ms");
  });
  return top;
}

CLI::App* add_trace(CLI::App& app, TraceOptions& options) {
  CLI::App* trace = app.add_subcommand("trace", "Record a few seconds of batches and compiles, for Perfetto");
  add_time(*trace, "--duration", options.duration, true, "How long, up to 60s (default: 3s)");
  trace->add_option("-o,--output", options.output, "The file to write")
      ->type_name("FILE")
      ->capture_default_str();
  trace->callback([&options] {
    if (options.duration.count() == 0 || options.duration > std::chrono::seconds(60))
      throw CLI::ValidationError("--duration", "it must be above 0, and at most 60s");
  });
  return trace;
}

CLI::App* add_doctor(CLI::App& app, DoctorOptions& options) {
  CLI::App* doctor =
      add_command(app, "doctor", "Say what this machine lacks; exits 0 when launches work", options.json);
  doctor
      ->add_option("--device", options.device, "The device that must work; auto takes a GPU if there is one")
      ->check(CLI::IsMember({"auto", "cuda", "host"}))
      ->capture_default_str();
  return doctor;
}

CLI::App* add_warm(CLI::App& app, WarmCommandOptions& options) {
  CLI::App* warm = add_command(app, "warm", "Compile what a job would, into the disk cache", options.json);
  add_job_file(*warm, options.job_file, options.max_job_bytes);
  warm->add_option("--target", options.target, "host, or a GPU such as sm_90 (default: the daemon's)");
  warm->add_option("--cache-dir", options.cache_dir, "Fill this folder, with no daemon running")
      ->type_name("DIR");
  return warm;
}

CLI::App* add_dump(CLI::App& app, DumpOptions& options) {
  CLI::App* dump = add_command(app, "dump", "Print a variant's generated source or PTX", options.json);
  add_kernel(*dump, options.kernel)->required();
  dump->add_option("--variant", options.variant, "Its id, or the start of it, if the kernel has several")
      ->type_name("ID");
  dump->add_flag("--ptx", options.ptx, "Print the PTX");
  return dump;
}

CLI::App* add_evict(CLI::App& app, EvictOptions& options) {
  CLI::App* evict = add_command(app, "evict", "Drop variants from memory; the disk keeps them", options.json);
  CLI::Option* kernel = add_kernel(*evict, options.kernel);
  evict->add_flag("--all", options.all, "Those of every kernel")->excludes(kernel);
  evict->callback([&options, kernel] {
    if (!options.all && kernel->empty()) throw CLI::RequiredError("KERNEL or --all");
  });
  return evict;
}

CLI::App* add_reload(CLI::App& app, ReloadOptions& options) {
  CLI::App* reload = add_command(app, "reload", "Give new code to a kernel that clients hold", options.json);
  add_kernel(*reload, options.kernel)->required();
  reload->add_option("FILE", options.file, "The new source")->required();
  reload
      ->add_option("-I,--include-dir", options.include_dirs,
                   "An include folder, in place of the kernel's own")
      ->type_name("FOLDER")
      ->allow_extra_args(false);
  reload->add_flag("--watch", options.watch, "Reload again at each save, until interrupted");
  return reload;
}

CLI::App* add_pack(CLI::App& app, PackOptions& options) {
  CLI::App* pack = app.add_subcommand("pack", "Make a model file or a bundle, or show one");
  pack->add_option("FILE", options.input, "A JSON file that describes a model, or lists a bundle's variants")
      ->required();
  CLI::Option* output =
      pack->add_option("-o,--output", options.output, "The file to write")->type_name("FILE");
  pack->add_flag("--show", options.show, "Check FILE, a model file or a bundle, and describe it")
      ->excludes(output);
  pack->callback([&options] {
    if (!options.show && options.output.empty()) throw CLI::RequiredError("--output or --show");
  });
  return pack;
}

void add_identity(CLI::App& command, std::string& identity) {
  command
      .add_option("--for", identity, "Another identity, as in uid:1000 or cert:NAME; needs an administrator")
      ->type_name("IDENTITY");
}

CLI::App* add_publish(CLI::App& app, PublishCommandOptions& options) {
  CLI::App* publish =
      add_command(app, "publish", "Share a model or tensors with all clients, or replace them", options.json);
  publish->add_option("NAME", options.name, "What clients open")->required();
  publish
      ->add_option("FILE", options.file,
                   "A model file, a .safetensors or .npy file, or the .index.json of shards")
      ->required();
  add_identity(*publish, options.identity);
  return publish;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Talks to gantryd, the GPU launch service.", "gantry");
  app.fallthrough();
  // A command is not marked as required, because that error would hide the name of a misspelt command.
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "gantry " GANTRY_VERSION);
  ConnectOptions daemon;
  app.add_option(
         "--runtime-dir", daemon.runtime_dir,
         "Where the daemon's sockets are (default: $GANTRY_RUNTIME_DIR, else this user's, else /run/gantry)")
      ->type_name("DIR");
  CLI::Option* address =
      app.add_option("--address", daemon.address, "A daemon's TCP address; needs TLS off loopback")
          ->type_name("HOST:PORT");
  app.add_option("--tls-cert", daemon.tls.certificate, "This client's certificate, as PEM")
      ->type_name("FILE")
      ->needs(address);
  app.add_option("--tls-key", daemon.tls.key, "Its private key")->type_name("FILE")->needs(address);
  app.add_option("--tls-ca", daemon.tls.ca, "The authority that signed the daemon's certificate")
      ->type_name("FILE")
      ->needs(address);

  app.add_option_function<int>(
         "--gpu", [&](int index) { daemon.gpu = index; },
         "For run, load, profile, tune, publish and doctor: the device, as `gantry status` numbers them "
         "(default: the least loaded)")
      ->type_name("N")
      ->check(CLI::Range(0, INT32_MAX).description(""));

  bool status_json = false;
  CLI::App* status = app.add_subcommand("status", "Show the daemon's state; exits 0 when it can launch");
  status->add_flag("--json", status_json, "Print one JSON object");

  TopOptions top_options;
  const CLI::App* top = add_top(app, top_options);
  TraceOptions trace_options;
  const CLI::App* trace = add_trace(app, trace_options);

  RunOptions run_options;
  CLI::App* run = app.add_subcommand("run", "Run a job file as one client; prints a line of JSON a step");
  add_job_file(*run, run_options.job_file, run_options.max_job_bytes);
  add_transport(*run, daemon);
  run->add_flag("--keep-going", run_options.keep_going, "Go on after a step fails");
  run->add_flag("--check", run_options.check,
                "Name the item that writes out of bounds, makes a NaN or faults");
  run->add_flag("--allow-nan", run_options.allow_nan, "As --check, but a new NaN is no error");

  DoctorOptions doctor_options;
  const CLI::App* doctor = add_doctor(app, doctor_options);
  LoadOptions load_options;
  const CLI::App* load = add_load(app, load_options, daemon);
  ProfileOptions profile_options;
  const CLI::App* profile = add_profile(app, profile_options, daemon);
  TuneCommandOptions tune_options;
  const CLI::App* tune = add_tune(app, tune_options, daemon);
  WarmCommandOptions warm_options;
  const CLI::App* warm = add_warm(app, warm_options);
  bool kernels_json = false;
  const CLI::App* kernels = add_command(app, "kernels", "List kernels and their variants", kernels_json);
  ExplainOptions explain_options;
  CLI::App* explain =
      add_command(app, "explain", "Say why a kernel's launches missed or lost PDL", explain_options.json);
  add_kernel(*explain, explain_options.kernel)->required();
  DumpOptions dump_options;
  const CLI::App* dump = add_dump(app, dump_options);
  EvictOptions evict_options;
  const CLI::App* evict = add_evict(app, evict_options);
  ReloadOptions reload_options;
  const CLI::App* reload = add_reload(app, reload_options);
  PackOptions pack_options;
  const CLI::App* pack = add_pack(app, pack_options);
  PublishCommandOptions publish_options;
  const CLI::App* publish = add_publish(app, publish_options);
  CLI::App* unpublish =
      app.add_subcommand("unpublish", "Free a name; clients that have weights open keep their copy");
  unpublish->add_option("NAME", publish_options.name, "A name that `gantry models` shows")->required();
  add_identity(*unpublish, publish_options.identity);
  bool models_json = false;
  const CLI::App* models = add_command(app, "models", "List the published models and weights", models_json);

  app.footer(help_footer(""));
  for (CLI::App* command : app.get_subcommands({})) command->footer(help_footer(command->get_name()));

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? kExitOk : kExitUsage;
  }
  if (status->parsed()) return status_command(daemon, status_json);
  if (top->parsed()) return top_command(daemon, top_options);
  if (trace->parsed()) return trace_command(daemon, trace_options);
  if (doctor->parsed()) return doctor_command(daemon, doctor_options);
  if (run->parsed()) return run_command(daemon, run_options);
  if (load->parsed()) return load_command(daemon, load_options);
  if (profile->parsed()) return profile_command(daemon, profile_options);
  if (tune->parsed()) return tune_command(daemon, tune_options);
  if (warm->parsed()) return warm_command(daemon, warm_options);
  if (kernels->parsed()) return kernels_command(daemon, kernels_json);
  if (explain->parsed()) return explain_command(daemon, explain_options);
  if (dump->parsed()) return dump_command(daemon, dump_options);
  if (evict->parsed()) return evict_command(daemon, evict_options);
  if (pack->parsed()) return pack_command(pack_options);
  if (publish->parsed()) return publish_command(daemon, publish_options);
  if (unpublish->parsed()) return unpublish_command(daemon, publish_options);
  if (models->parsed()) return models_command(daemon, models_json);
  if (reload->parsed()) return reload_command(daemon, reload_options);
  std::cerr << app.help();
  return kExitUsage;
}

}  // namespace
}  // namespace gantry::cli

int main(int argc, char** argv) {
  try {
    return gantry::cli::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    return gantry::cli::complain({gantry::Code::kResourceExhausted, "out of memory"});
  } catch (const std::exception& problem) {
    return gantry::cli::complain({gantry::Code::kInternal, problem.what()});
  }
}
