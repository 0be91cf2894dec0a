#include "server/worker/worker.h"

#include <sched.h>

namespace gantry::worker {
namespace {

using protocol::ToWorker;

void pin_this_thread(int cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0)
    fmt::print(stderr, "gantry-worker: {}\n", system_error(fmt::format("keep to CPU {}", cpu)).message());
}

}  // namespace

Worker::Worker(device::Device& device, SupervisorLink& link, metrics::WorkerStats& stats,
               const protocol::Assign& settings)
    : link_(link),
      matmuls_(device, background_),
      board_(
          [&link](std::uint64_t model) {
            protocol::FromWorker news;
            news.set_wanted_model(model);
            link.send(std::move(news));
          },
          static_cast<int>(settings.cpus()), settings.spin_microseconds() != 0),
      shared_{device,
              cache_,
              matmuls_,
              background_,
              board_,
              stats,
              settings.replay(),
              settings.max_batch_items(),
              std::bind_front(&SupervisorLink::warn, &link),
              [&link](protocol::Suspect running) {
                protocol::FromWorker news;
                *news.mutable_running() = std::move(running);
                link.send(std::move(news));
              }},
      code_(shared_, dispatcher_, link),
      cache_(code_, settings.max_variants(), stats.epoch),
      dispatcher_(shared_, {std::chrono::microseconds(settings.spin_microseconds()),
                            settings.spin_adapts() && settings.spin_microseconds() != 0,
                            std::chrono::milliseconds(settings.load_wait_milliseconds()),
                            [this](TimePoint now) { return models_.step(now); }}),
      inspector_(shared_, dispatcher_, link),
      segments_(device, background_),
      clients_(shared_, dispatcher_, code_, inspector_, link),
      models_(shared_, dispatcher_, segments_, inspector_, link,
              std::chrono::milliseconds(settings.pass_time_milliseconds())) {}

void Worker::run(std::optional<int> cpu) {
  link_.before_dying([this] { report_fault(); });
  std::thread([this] {
    while (true) {
      Descriptors descriptors;
      ToWorker request = link_.receive(descriptors);
      auto code = request.has_compiled() ? CodeManager::read_code(request.compiled().image())
                                         : CodeManager::CodeFacts();
      background_.mailbox().post([this, request = std::move(request), descriptors = std::move(descriptors),
                                  code = std::move(code)]() mutable {
        handle(std::move(request), std::move(descriptors), std::move(code));
      });
    }
  }).detach();
  // This comes last, since a new thread would inherit the CPU.
  if (cpu) pin_this_thread(*cpu);
  while (true) {
    if (const Status status = dispatcher_.turn(); !status.ok()) link_.die(status);
  }
}

void Worker::handle(ToWorker request, Descriptors descriptors, CodeManager::CodeFacts code) {
  switch (request.request_case()) {
    case ToWorker::kCreateSegment:
    case ToWorker::kMapSegment:
    case ToWorker::kUnmapSegment:
    case ToWorker::kSaveSegment:
    case ToWorker::kRestoreSegment:
      return handle_memory(request, std::move(descriptors));
    case ToWorker::kEvict:
      return code_.evict(request.call(), request.evict());
    case ToWorker::kCompiled:
      return code_.load(std::move(*request.mutable_compiled()), std::move(code), std::move(descriptors));
    case ToWorker::kInspect:
      return inspector_.inspect(request.call(), request.inspect());
    case ToWorker::kListTotals:
      return list_totals(request.call());
    case ToWorker::kMeasureMemory:
      return inspector_.measure_memory(request.call());
    case ToWorker::kTrace:
      return inspector_.trace(descriptors);
    case ToWorker::kLoadModel:
    case ToWorker::kServeModel:
    case ToWorker::kUnloadModel:
    case ToWorker::kRefuseModel:
      return models_.handle(std::move(request), std::move(descriptors));
    case ToWorker::kAddClient:
      return clients_.add_client(std::move(request), std::move(descriptors));
    default:
      return clients_.handle(std::move(request));
  }
}

// A worker can also die with its device intact, and then no kernel is to blame.
void Worker::report_fault() {
  if (!background_.is_dispatch_thread() || dispatcher_.health().ok()) return;
  std::vector<RunningBatch> running;
  for (const auto& [client, lane] : dispatcher_.lanes()) {
    if (auto batch = lane->running_at_fault()) running.push_back(std::move(*batch));
  }
  // On the host device, another kernel's assert may fail just after the fault.
  std::optional<std::thread::id> crashed;
  for (const RunningBatch& batch : running) {
    if (batch.faulted_launch) crashed = batch.faulted_launch->thread;
  }
  protocol::FromWorker news;
  *news.mutable_diagnosis() = diagnose(running, console::first_assertion(crashed), cache_.ready_variants());
  link_.send(std::move(news));
}

void Worker::list_totals(std::uint64_t call) const {
  protocol::FromWorker answer;
  inspector_.add_totals(*answer.mutable_totals());
  models_.add_totals(*answer.mutable_totals());
  link_.answer(call, {}, std::move(answer));
}

void Worker::handle_memory(const ToWorker& request, Descriptors descriptors) {
  const auto done = [this, call = request.call()](Result<Descriptor> memory) {
    answer_unless_device_lost(link_, dispatcher_, call, memory.status(), {},
                              memory.ok() ? std::move(*memory) : Descriptor());
  };
  if (request.has_create_segment()) return segments_.create(request.create_segment(), done);
  if (request.has_unmap_segment()) return segments_.unmap(request.client(), request.unmap_segment(), done);
  if (descriptors.empty()) return done(descriptors_lost("the worker"));
  Descriptor& memory = descriptors.front();
  if (request.has_save_segment()) return segments_.save(request.save_segment(), std::move(memory), done);
  if (request.has_restore_segment())
    return segments_.restore(request.restore_segment(), std::move(memory), done);
  segments_.map(request.client(), request.map_segment(), std::move(memory), done);
}

}  // namespace gantry::worker
