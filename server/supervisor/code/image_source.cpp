#include "server/supervisor/code/image_source.h"

#include <algorithm>

#include "server/loop/log.h"
#include "server/metrics/trace_area.h"
#include "server/supervisor/code/definition.h"

namespace gantry::supervisor {
namespace {

bool fell_back_to_nvcc(const Definition& definition, const protocol::Image& image) {
  return leaves_compiler_open(definition) && image.choice().compiler() == "nvcc";
}

// The digest of a kernel that names no compiler leaves nvcc out, so that a daemon without nvcc can use a
// cache that was filled beside one.
bool is_from_another_nvcc(const Definition& definition, const cache::Entry& entry) {
  const std::string& installed = definition.toolchain.nvcc_version;
  return !entry.nvcc_version().empty() && !installed.empty() && entry.nvcc_version() != installed;
}

}  // namespace

ImageSource::ImageSource(loop::EventLoop& loop, const Settings& settings, CompilerPool& compilers,
                         metrics::SupervisorStats& stats, Trace* const& trace)
    : compilers_(compilers), stats_(stats), trace_(trace) {
  if (!settings.disk_cache) return;
  const auto folder = settings.cache_dir.empty() ? cache::default_folder()
                                                 : Result<std::filesystem::path>(settings.cache_dir);
  if (folder.ok()) {
    log::info("disk cache in {}", folder->string());
    disk_.emplace(loop, *folder, settings.limits.disk_cache_bytes, stats.disk_errors);
  } else {
    log::warn("no disk cache: {}", folder.status().message());
  }
}

void ImageSource::get(const Request& request, Done done) {
  const cache::Key key{request.definition->program.digest(), request.values};
  const auto [position, is_new] = work_.try_emplace({request.identity, key});
  position->second.push_back({request.must_store, request.is_wanted, std::move(done)});
  if (!is_new) return;
  if (!disk_ || request.overwrite) return compile(position, request);
  disk_->read(key, [this, work = position, request, start = Clock::now()](cache::SharedEntry entry) {
    if (!entry || is_from_another_nvcc(*request.definition, *entry)) return compile(work, request);
    remember_choice(*request.definition, entry->image());
    trace(request, start, true, false);
    log_warnings(request, entry->image());
    finish(work, Found{std::move(entry), Resolution::kDisk});
  });
}

void ImageSource::compile(Work::iterator work, const Request& request) {
  const auto started = std::make_shared<TimePoint>();
  const auto make_request = [this, work, request, started]() -> std::optional<protocol::CompileRequest> {
    if (std::ranges::none_of(work->second, [](const Waiter& waiter) { return waiter.is_wanted(); })) {
      finish(work, Status(Code::kCancelled, "nobody waits for this compile any more"));
      return std::nullopt;
    }
    stats_.compiles.add();
    *started = Clock::now();
    protocol::CompileRequest made = compile_request(*request.definition, request.values);
    if (const auto known = nvcc_reasons_.find(work->first.second.digest); known != nvcc_reasons_.end())
      made.set_nvcc_reason(known->second);
    return made;
  };
  compilers_.compile(
      request.client, make_request,
      [this, work, request, started](Result<protocol::CompileResponse> response) {
        if (*started != TimePoint()) trace(request, *started, false, !response.ok());
        if (!response.ok()) {
          stats_.compile_failures.add();
          return finish(work, response.status());
        }
        remember_choice(*request.definition, response->image());
        log_warnings(request, response->image());
        const cache::Key& key = work->first.second;
        auto entry = std::make_shared<cache::Entry>();
        entry->set_digest(key.digest);
        entry->mutable_values()->Add(key.values.begin(), key.values.end());
        if (fell_back_to_nvcc(*request.definition, response->image()))
          entry->set_nvcc_version(request.definition->toolchain.nvcc_version);
        *entry->mutable_image() = std::move(*response->mutable_image());
        entry->set_compile_microseconds((Clock::now() - *started) / std::chrono::microseconds(1));
        finish(work, Found{std::move(entry), Resolution::kCompiled});
      });
}

void ImageSource::trace(const Request& request, TimePoint start, bool from_disk, bool failed) const {
  if (trace_ == nullptr) return;
  v1::TracedCompile compile;
  compile.set_client(request.client);
  compile.set_kernel(request.definition->kernel.name());
  compile.set_start_ns(metrics::trace_time(start));
  compile.set_end_ns(metrics::trace_time(Clock::now()));
  compile.set_from_disk(from_disk);
  compile.set_failed(failed);
  trace_->add(request.identity, compile);
}

// The variants of a bundle are different files, so each has a choice of its own.
void ImageSource::remember_choice(const Definition& definition, const protocol::Image& image) {
  constexpr std::size_t kRemembered = 4096;
  if (!leaves_compiler_open(definition) || !definition.program.variants().empty()) return;
  const std::string& digest = definition.program.digest();
  if (nvcc_reasons_.size() == kRemembered && !nvcc_reasons_.contains(digest)) nvcc_reasons_.clear();
  nvcc_reasons_.try_emplace(digest, fell_back_to_nvcc(definition, image) ? image.choice().reason() : "");
}

// A kernel's variants tend to have the same warnings, which the log needs only once.
void ImageSource::log_warnings(const Request& request, const protocol::Image& image) {
  constexpr std::size_t kRemembered = 256;
  for (const std::string& warning : image.warnings()) {
    if (warned_.size() == kRemembered) warned_.clear();
    const auto [line, is_new] =
        warned_.insert(fmt::format("kernel {}: {}", request.definition->kernel.name(), warning));
    if (is_new) log::warn("{}", *line);
  }
}

void ImageSource::finish(Work::iterator work, const Result<Found>& found) {
  GANTRY_CHECK(thread_.is_current());  // The disk cache reads on a thread of its own.
  const std::vector<Waiter> waiters = std::move(work_.extract(work).mapped());
  const bool stores = disk_ && found.ok() && found->origin == Resolution::kCompiled;
  if (stores) {
    disk_->write(found->entry, [waiters, found](const Status& written) {
      for (const Waiter& waiter : waiters) {
        if (waiter.must_store) waiter.done(written.ok() ? found : written);
      }
    });
  }
  for (const Waiter& waiter : waiters) {
    if (!stores || !waiter.must_store) waiter.done(found);
  }
}

}  // namespace gantry::supervisor
