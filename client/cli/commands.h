// The commands of `gantry`. Each gives the exit status; main.cpp alone knows the flags.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "client/job/files.h"
#include "client/load/plan.h"
#include "gantry/client.h"
#include "gantry/tune.h"

namespace gantry::cli {

// Gives the end of a `--help`: examples and exit statuses, for a command or, with no name, for the program.
std::string help_footer(std::string_view command);

int status_command(const ConnectOptions& daemon, bool json);

struct TopOptions {
  load::Nanoseconds interval = std::chrono::seconds(1);
  std::uint64_t count = 0;  // 0 for no end.
  bool json = false;
};
int top_command(const ConnectOptions& daemon, const TopOptions& options);

struct TraceOptions {
  load::Nanoseconds duration = std::chrono::seconds(3);
  std::string output = "gantry-trace.json";
};
int trace_command(const ConnectOptions& daemon, const TraceOptions& options);

struct DoctorOptions {
  std::string device = "auto";
  bool json = false;
};
int doctor_command(const ConnectOptions& daemon, const DoctorOptions& options);

struct RunOptions {
  std::string job_file{};
  std::size_t max_job_bytes = job::kDefaultMaxJobBytes;
  bool keep_going = false;
  bool check = false;
  bool allow_nan = false;  // It implies `check`.
};
int run_command(const ConnectOptions& daemon, const RunOptions& options);

struct LoadOptions {
  std::string job_file{};
  std::size_t max_job_bytes = job::kDefaultMaxJobBytes;
  load::Plan plan{};
  // Where the report goes. Empty for none.
  std::string html{};
  bool json = false;
  bool quiet = false;
};
int load_command(const ConnectOptions& daemon, const LoadOptions& options);

struct ProfileOptions {
  std::string file{};  // A job, a model file or a model's description.
  std::size_t max_job_bytes = job::kDefaultMaxJobBytes;
  std::uint32_t size = 0;  // 0 for each of a model's sizes.
  std::uint32_t runs = 0;  // 0 lets the batch's length decide.
  // Where the trace goes. Empty for none.
  std::string trace{};
  bool json = false;
};
int profile_command(const ConnectOptions& daemon, const ProfileOptions& options);

struct TuneCommandOptions {
  std::string file{};
  std::size_t max_job_bytes = job::kDefaultMaxJobBytes;
  std::string output{};  // Where the tuned file goes. Empty for nowhere.
  TuneOptions tuning{};
  bool json = false;
  bool quiet = false;
};
int tune_command(const ConnectOptions& daemon, const TuneCommandOptions& options);

struct WarmCommandOptions {
  std::string job_file{};
  std::size_t max_job_bytes = job::kDefaultMaxJobBytes;
  std::string target{};
  // If this is set, the command starts a daemon of its own with this cache. Otherwise it uses the one that
  // runs.
  std::string cache_dir{};
  bool json = false;
};
int warm_command(const ConnectOptions& daemon, const WarmCommandOptions& options);

int kernels_command(const ConnectOptions& daemon, bool json);

struct ExplainOptions {
  std::string kernel{};
  bool json = false;
};
int explain_command(const ConnectOptions& daemon, const ExplainOptions& options);

struct DumpOptions {
  std::string kernel{};
  std::string variant{};
  bool ptx = false;
  bool json = false;
};
int dump_command(const ConnectOptions& daemon, const DumpOptions& options);

struct EvictOptions {
  std::string kernel{};
  bool all = false;
  bool json = false;
};
int evict_command(const ConnectOptions& daemon, const EvictOptions& options);

struct PackOptions {
  std::string input{};
  std::string output{};
  bool show = false;
};
int pack_command(const PackOptions& options);

struct PublishCommandOptions {
  std::string name{};
  std::string file{};
  std::string identity{};
  bool json = false;
};
int publish_command(const ConnectOptions& daemon, const PublishCommandOptions& options);
int unpublish_command(const ConnectOptions& daemon, const PublishCommandOptions& options);
int models_command(const ConnectOptions& daemon, bool json);

struct ReloadOptions {
  std::string kernel{};
  std::string file{};
  std::vector<std::string> include_dirs{};
  bool watch = false;
  bool json = false;
};
int reload_command(const ConnectOptions& daemon, const ReloadOptions& options);

}  // namespace gantry::cli
