#include "server/daemon/options.h"

#include <grp.h>
#include <pwd.h>
#include <sched.h>

#include <charconv>

#include "common/handle.h"

namespace gantry::daemon {
namespace {

using Names = std::vector<std::string>;

void add_endpoint(CLI::App& app, const std::string& flag, std::optional<Endpoint>& value,
                  const std::string& help) {
  const auto parse = [flag, &value](const std::string& text) {
    const auto endpoint = Endpoint::parse(text);
    if (!endpoint.ok()) throw CLI::ValidationError(flag, endpoint.status().message());
    value = *endpoint;
  };
  app.add_option_function<std::string>(flag, parse, help)->type_name("HOST:PORT");
}

template <typename Value>
void add_choice(CLI::App& app, const std::string& flag, Value& value,
                const std::vector<std::pair<std::string, Value>>& choices, const std::string& help) {
  const auto choose = [&value, choices](const std::string& word) {
    value = std::ranges::find(choices, word, &std::pair<std::string, Value>::first)->second;
  };
  app.add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(choices))
      ->default_str(choices.front().first);
}

void require_loopback(const std::string& flag, const std::optional<Endpoint>& endpoint,
                      const std::string& cure = "") {
  if (endpoint && !endpoint->loopback)
    throw CLI::ValidationError(
        flag, "'" + endpoint->host + "' is not a loopback address, such as 127.0.0.1" + cure);
}

// A user's or a group's number, from its name or as it stands.
template <typename Entry>
id_t find_id(const std::string& flag, const std::string& name, const Entry* entry, id_t Entry::* field) {
  if (entry != nullptr) return entry->*field;
  id_t id = 0;
  const char* end = name.data() + name.size();
  if (std::from_chars(name.data(), end, id) != std::from_chars_result{end, {}})
    throw CLI::ValidationError(flag, "this system knows no '" + name + "'");
  return id;
}

std::string find_user(const std::string& flag, const std::string& name) {
  return frontend::user_identity(find_id(flag, name, getpwnam(name.c_str()), &passwd::pw_uid));
}

// An identity's name, from that name or from a user's.
std::string find_identity(const std::string& flag, const std::string& name) {
  constexpr std::string_view kUser = "uid:";
  if (name == "anonymous" || (name.starts_with("cert:") && name != "cert:")) return name;
  return find_user(flag, name.starts_with(kUser) ? name.substr(kUser.size()) : name);
}

bool has_administrator(const frontend::Admission& admission, std::string_view kind) {
  return std::ranges::any_of(admission.administrators,
                             [&](const std::string& name) { return name.starts_with(kind); });
}

constexpr std::uint64_t kDay = 86'400'000;
constexpr std::size_t kMostGpus = 64;

void add_count(CLI::App& app, const std::string& flag, std::uint64_t& value, std::uint64_t most,
               const std::string& help) {
  app.add_option(flag, value, help)
      ->check(CLI::Range(std::uint64_t{1}, most).description(""))
      ->capture_default_str();
}

void add_size(CLI::App& app, const std::string& flag, std::uint64_t& value, const std::string& help) {
  app.add_option(flag, value, help)
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(std::int64_t{0}, INT64_MAX).description(""))
      ->type_name("SIZE")
      ->capture_default_str();
}

template <typename Unit>
CLI::Option* add_time(CLI::App& app, const std::string& flag, Unit& value, std::uint64_t least,
                      const std::string& help) {
  return app
      .add_option_function<std::uint64_t>(
          flag, [&value](std::uint64_t count) { value = Unit(count); }, help)
      ->check(CLI::Range(least, kDay).description(""))
      ->default_str(std::to_string(value.count()));
}

void check_cpus(const std::vector<int>& cpus) {
  cpu_set_t usable{};
  sched_getaffinity(0, sizeof usable, &usable);
  for (const int cpu : cpus) {
    if (!CPU_ISSET(cpu, &usable))
      throw CLI::ValidationError("--pin-worker", "the daemon may not run on CPU " + std::to_string(cpu));
    if (std::ranges::count(cpus, cpu) > 1)
      throw CLI::ValidationError("--pin-worker", "CPU " + std::to_string(cpu) + " is listed twice");
  }
}

}  // namespace

void add_access(CLI::App& app, Flags& flags) {
  frontend::Admission& admission = flags.admission;
  const auto allow_group = [&](const std::string& name) {
    admission.group = find_id("--allow-group", name, getgrnam(name.c_str()), &group::gr_gid);
  };
  const auto admin_users = [&](const Names& names) {
    for (const std::string& name : names) admission.administrators.push_back(find_user("--admin-user", name));
  };
  const auto admin_certificates = [&](const Names& names) {
    for (const std::string& name : names)
      admission.administrators.push_back(frontend::certificate_identity(name));
  };
  app.add_option_function<std::string>("--allow-group", allow_group,
                                       "Admit this group's users, each to domains of their own; needs a GPU")
      ->type_name("GROUP");
  app.add_option_function<Names>("--admin-user", admin_users,
                                 "Users in that group who may list, evict and clear for everyone")
      ->type_name("USER")
      ->take_all();
  app.add_flag("--allow-cubins", flags.settings.allow_cubins,
               "Let every caller load cubins and fatbins, which can run code as the daemon's user");
  add_endpoint(app, "--listen", flags.listen,
               "Also serve gRPC on TCP, with mutual TLS; port 0 takes a free one");
  app.add_flag("--plaintext", flags.plaintext,
               "Listen without TLS, on loopback only: this admits every local user");
  app.add_option("--tls-cert", flags.tls_cert, "The daemon's certificate chain, as PEM")->type_name("FILE");
  app.add_option("--tls-key", flags.tls_key, "Its private key")->type_name("FILE");
  app.add_option("--tls-client-ca", flags.tls_client_ca, "The authorities whose certificates are admitted")
      ->type_name("FILE");
  app.add_option_function<Names>("--admin-cert", admin_certificates,
                                 "Common names of certificates that may list, evict and clear for everyone")
      ->type_name("NAME")
      ->take_all();
}

void add_watching(CLI::App& app, Flags& flags) {
  add_endpoint(app, "--metrics-listen", flags.metrics,
               "Serve Prometheus metrics on this loopback address; port 0 takes a free one");
  app.add_flag("--metrics-public", flags.metrics_public, "Let --metrics-listen take any address");
  add_endpoint(app, "--health-listen", flags.health,
               "Serve gRPC health checks, and nothing else, in plaintext on any address");
  flags.log_format = log::on_journal() ? log::Format::kJournal : log::Format::kText;
  add_choice(app, "--log-format", flags.log_format,
             {{"auto", flags.log_format},
              {"text", log::Format::kText},
              {"journal", log::Format::kJournal},
              {"json", log::Format::kJson}},
             "auto is journal when standard error is systemd's journal, and else text");
  add_choice(app, "--log-level", flags.log_level,
             {{"info", log::Level::kInfo}, {"warning", log::Level::kWarning}, {"error", log::Level::kError}},
             "The least level that is logged");
}

void check_access(const Flags& flags) {
  if (!flags.metrics_public)
    require_loopback("--metrics-listen", flags.metrics,
                     "; --metrics-public lets other machines read the metrics");
  if (has_administrator(flags.admission, "uid:") && !flags.admission.group)
    throw CLI::RequiresError("--admin-user", "--allow-group");
  if (flags.plaintext && !flags.listen) throw CLI::RequiresError("--plaintext", "--listen");
  for (const auto& [flag, given] : {std::pair{"--tls-cert", !flags.tls_cert.empty()},
                                    {"--tls-key", !flags.tls_key.empty()},
                                    {"--tls-client-ca", !flags.tls_client_ca.empty()},
                                    {"--admin-cert", has_administrator(flags.admission, "cert:")}}) {
    if (given && !flags.listen) throw CLI::RequiresError(flag, "--listen");
    if (given && flags.plaintext) throw CLI::ExcludesError("--plaintext", flag);
  }
  if (flags.plaintext) return require_loopback("--plaintext", flags.listen);
  if (flags.listen && (flags.tls_cert.empty() || flags.tls_key.empty() || flags.tls_client_ca.empty())) {
    throw CLI::ValidationError("--listen",
                               "give --tls-cert, --tls-key and --tls-client-ca, or --plaintext on loopback");
  }
}

void add_basics(CLI::App& app, Flags& flags) {
  app.add_option("--device", flags.settings.device, "auto takes a GPU if there is one, else the CPU")
      ->check(CLI::IsMember({"auto", "cuda", "host"}))
      ->capture_default_str();
  app.add_option("--gpus", flags.settings.gpus,
                 "The GPUs to use, as CUDA numbers them; the daemon numbers them from 0 in this order. With "
                 "the host device, each makes one")
      ->type_name("N,...")
      ->delimiter(',')
      ->take_all();
  app.add_option("--runtime-dir", flags.runtime_dir,
                 "For the sockets. Default: $GANTRY_RUNTIME_DIR, $XDG_RUNTIME_DIR/gantry or /tmp/gantry-UID")
      ->type_name("DIR");
  app.add_option("--cache-dir", flags.settings.cache_dir,
                 "For compiled kernels. Default: $XDG_CACHE_HOME/gantry or ~/.cache/gantry")
      ->type_name("DIR");
}

void add_publishing(CLI::App& app, Flags& flags) {
  const auto publish = [&](const Names& values) {
    for (const std::string& value : values) {
      const std::size_t equals = value.find('=');
      if (equals == 0 || equals == std::string::npos || equals + 1 == value.size())
        throw CLI::ValidationError("--publish", "write '" + value + "' as NAME=FILE");
      const NamedFile added{value.substr(0, equals), value.substr(equals + 1)};
      if (std::ranges::count(flags.publish, added.name, &NamedFile::name) != 0)
        throw CLI::ValidationError("--publish", "the name '" + added.name + "' is listed twice");
      flags.publish.push_back(added);
    }
  };
  const auto publish_for = [&](const Names& values) {
    for (const std::string& value : values) {
      const std::string identity = find_identity("--publish-for", value);
      if (std::ranges::count(flags.publish_for, identity) == 0) flags.publish_for.push_back(identity);
    }
  };
  app.add_option_function<Names>(
         "--publish", publish, "Publish a model or weights under this name, before reporting that it serves")
      ->type_name("NAME=FILE")
      ->take_all();
  app.add_option_function<Names>(
         "--publish-for", publish_for,
         "Whose clients get them: USER, uid:N, cert:NAME or anonymous. Default: this user")
      ->type_name("IDENTITY")
      ->take_all();
}

void add_tuning(CLI::App& app, supervisor::Settings& settings) {
  app.add_flag_callback("--no-replay", [&] { settings.replay = false; }, "Launch directly, never as graphs");
  app.add_flag_callback(
      "--no-standby", [&] { settings.standby = false; },
      "Keep no spare worker: less device memory, slower recovery");
  app.add_flag_callback(
      "--no-disk-cache", [&] { settings.disk_cache = false; }, "Keep compiled kernels in memory only");
  app.add_option("--compilers", settings.compilers, "Compiler processes at one time")
      ->check(CLI::Range(2, 256).description(""))
      ->capture_default_str();
  add_size(app, "--device-heap-bytes", settings.device_heap_bytes,
           "Bytes that malloc() in kernels can take on a GPU, in each worker; 0 keeps CUDA's 8MiB");
  add_size(app, "--device-stack-bytes", settings.device_stack_bytes,
           "Bytes of stack for each thread on a GPU, for recursion; 0 keeps CUDA's 1KiB");
  add_time(app, "--spin-us", settings.spin, 0,
           "How long the daemon spins after work before it sleeps. Unless it is set, workers follow the "
           "traffic")
      ->each([&settings](const std::string& /*time*/) { settings.spin_is_given = true; });
  app.add_option("--pin-worker", settings.pin_cpus,
                 "Keep the worker's dispatch thread on this CPU. List more for further domains")
      ->type_name("CPU,...")
      ->delimiter(',')
      ->take_all();
  add_time(app, "--load-wait-ms", settings.load_wait, 0,
           "How long a load waits before long batches are held back");
  add_time(app, "--probation-ms", settings.probation_time, 1,
           "How long a fault is held against the clients in flight");
  add_time(
      app, "--keepalive-ms", settings.keepalive, 100,
      "How long a connection may be idle or owe a hello, and a TCP client be silent or owe a ping's answer");
  add_time(app, "--drain-ms", settings.drain_time, 0, "How long SIGTERM waits for submitted batches");
}

void add_limits(CLI::App& app, supervisor::Limits& limits) {
  add_count(app, "--max-clients", limits.clients, 1 << 20, "Clients at one time");
  add_count(app, "--max-domains", limits.domains, 256, "Workers on a device at one time, beside the standby");
  add_count(app, "--max-variants", limits.variants, 1 << 20,
            "Loaded variants in a domain; the least recently used go first");
  add_count(app, "--max-batch-items", limits.batch_items, 1 << 20, "Items in a batch");
  add_count(app, "--max-kernels", limits.kernels, Handle::kSlots / 2, "Kernels of a client");
  add_count(app, "--max-buffers", limits.buffers, Handle::kSlots / 2, "Buffers of a client");
  add_count(app, "--max-queued-compiles", limits.queued_compiles, 1 << 20,
            "Compiles that a client has waiting");
  add_size(app, "--max-buffer-bytes", limits.buffer_bytes, "Bytes in a client's buffers, as in 8GiB");
  add_size(app, "--max-cache-bytes", limits.disk_cache_bytes,
           "Bytes in the disk cache; the least recently used go first");
  add_size(app, "--max-source-bytes", limits.source_bytes, "Bytes of a kernel's source and headers");
  add_size(app, "--max-compile-memory", limits.compile_memory, "Address space of a compiler process");
  add_time(app, "--max-compile-ms", limits.compile_time, 1, "Time for one compile");
  add_time(app, "--max-batch-ms", limits.batch_time, 1, "Time for one batch on the device");
}

void check_publishing(const Flags& flags) {
  if (flags.publish.empty() && !flags.publish_for.empty())
    throw CLI::RequiresError("--publish-for", "--publish");
}

void check_resources(const supervisor::Settings& settings) {
  check_cpus(settings.pin_cpus);
  constexpr std::uint64_t kMostStackBytes = 512 << 10;
  if (settings.device_stack_bytes > kMostStackBytes)
    throw CLI::ValidationError("--device-stack-bytes", "a thread can have at most 512KiB");
  if (settings.gpus.size() > kMostGpus)
    throw CLI::ValidationError("--gpus", "list at most " + std::to_string(kMostGpus));
}

}  // namespace gantry::daemon
