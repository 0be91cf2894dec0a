#include "server/device/host/host_stream.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "common/bytes.h"
#include "common/check.h"
#include "common/errors.h"
#include "server/device/host/faults.h"
#include "server/device/host/grid_runner.h"
#include "server/device/host/host_matmul.h"
#include "server/device/host/host_module.h"

namespace gantry::device::host {
namespace {

// A fiber takes two of the process's limited memory mappings, so an idle stream gives its own back.
constexpr std::chrono::seconds kKeepFibers{1};

template <typename Word>
void fill_words(const Op& op) {
  std::fill_n(reinterpret_cast<Word*>(op.destination), op.size / sizeof(Word), static_cast<Word>(op.source));
}

void fill(const Op& op) {
  switch (op.width) {
    case 1:
      return fill_words<std::uint8_t>(op);
    case 2:
      return fill_words<std::uint16_t>(op);
    case 4:
      return fill_words<std::uint32_t>(op);
    default:
      return fill_words<std::uint64_t>(op);
  }
}

template <typename Unit>
void store_each_once(const Op& op, std::uint64_t from, std::uint64_t end) {
  for (std::uint64_t at = from; at < end; at += sizeof(Unit)) {
    std::atomic_ref(*reinterpret_cast<Unit*>(op.destination + at))
        .store(*reinterpret_cast<const Unit*>(op.source + at), std::memory_order_release);
  }
}

// memcpy() may store a byte twice, which a watchable copy must not.
void copy(const Op& op) {
  if (op.size > kWatchableBytes || (op.destination | op.source) % kWatchableAlignment != 0) {
    std::memcpy(reinterpret_cast<void*>(op.destination), reinterpret_cast<const void*>(op.source), op.size);
    return;
  }
  const std::uint64_t in_words = bytes_in_words(op.size);
  store_each_once<std::uint32_t>(op, 0, in_words);
  store_each_once<std::uint8_t>(op, in_words, op.size);
}

void execute(const Op& op, std::unique_ptr<GridRunner>& runner) {
  switch (op.kind) {
    case OpKind::kLaunch:
      if (!runner) runner = std::make_unique<GridRunner>();
      runner->run(static_cast<const HostModule*>(op.module)->kernel(), op);
      std::fflush(stdout);
      return;
    case OpKind::kCopy:
      return copy(op);
    case OpKind::kFill:
      return fill(op);
    case OpKind::kMatmul:
      return multiply(MatmulCall::of(op));
  }
}

}  // namespace

void OpList::add(const Op& op) {
  Entry& entry = entries_.emplace_back(
      Entry{op, {}, words_.size(), op.params.size(), offsets_.size(), op.param_offsets.size()});
  entry.op.params = {};
  entry.op.param_offsets = {};
  words_.insert(words_.end(), op.params.begin(), op.params.end());
  offsets_.insert(offsets_.end(), op.param_offsets.begin(), op.param_offsets.end());
}

void OpList::add(const OpList& other) {
  for (std::size_t i = 0; i < other.size(); ++i)
    other.signal(i).word != nullptr ? add(other.signal(i)) : add(other.op(i));
}

void OpList::add(Signal signal) { entries_.push_back({.signal = signal}); }

Status OpList::patch(std::size_t index, const Op& op) {
  GANTRY_CHECK(op.is_patchable());
  if (index >= size() || entries_[index].op.module != op.module ||
      entries_[index].words != op.params.size()) {
    return error(Code::kInternal, "operation {} of the graph is not a launch of this kernel", index);
  }
  if (op.is_transfer()) entries_[index].op = op;
  entries_[index].op.geometry = op.geometry;
  copy_span(op.params, words_.data() + entries_[index].first_word);
  return {};
}

void OpList::clear() {
  entries_.clear();
  words_.clear();
  offsets_.clear();
}

Op OpList::op(std::size_t index) const {
  const Entry& entry = entries_[index];
  Op op = entry.op;
  op.params = std::span(words_).subspan(entry.first_word, entry.words);
  op.param_offsets = std::span(offsets_).subspan(entry.first_offset, entry.offsets);
  return op;
}

HostStream::HostStream(Signals& signals) : signals_(signals) { sched_getaffinity(0, sizeof cpus_, &cpus_); }

HostStream::~HostStream() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

template <typename Work>
Status HostStream::queue(const Work& work) {
  if (!thread_.joinable()) {
    try {
      thread_ = std::thread([this] { serve(); });
    } catch (const std::system_error& problem) {
      return error(Code::kResourceExhausted,
                   "cannot start a stream's thread (see ulimit -u and TasksMax=): {}", problem.what());
    }
  }
  {
    const std::lock_guard lock(mutex_);
    queued_.add(work);
  }
  changed_.notify_one();
  return {};
}

Status HostStream::run(const Op& op) { return queue(op); }

Status HostStream::replay(Graph& graph) { return queue(static_cast<const OpList&>(graph)); }

Status HostStream::signal(std::size_t index, std::uint64_t value) {
  // A failed signal would end the worker, so a stream that could not get a thread must still signal.
  if (!thread_.joinable()) {
    signals_.at(index).store(value);
    return {};
  }
  return queue(OpList::Signal{&signals_.at(index), value});
}

// A thread that has crashed wakes nobody, so the wait also looks for that.
Status HostStream::wait() {
  std::unique_lock lock(mutex_);
  while (
      !drained_.wait_for(lock, std::chrono::milliseconds(1), [this] { return queued_.empty() && !running_; }))
    GANTRY_TRY(health());
  return {};
}

Result<std::vector<std::chrono::nanoseconds>> HostStream::run_timed(std::span<const Op> ops,
                                                                    bool /*as_graph*/) {
  times_ = std::vector<std::atomic<std::uint64_t>>(ops.size() + 1);
  OpList timed;
  for (std::size_t i = 0; i < times_.size(); ++i) {
    if (i > 0) timed.add(ops[i - 1]);
    timed.add({.word = &times_[i], .is_time = true});
  }
  GANTRY_TRY(queue(timed));
  GANTRY_TRY(wait());
  std::vector<std::chrono::nanoseconds> times(ops.size());
  for (std::size_t i = 0; i < ops.size(); ++i) times[i] = std::chrono::nanoseconds(times_[i + 1] - times_[i]);
  return times;
}

Status HostStream::health() { return kernel_fault(); }

std::optional<FaultedLaunch> HostStream::faulted_launch() const { return faulted_launch_of(this); }

void HostStream::serve() {
  pthread_setname_np(pthread_self(), "gantry-stream");
  sched_setaffinity(0, sizeof cpus_, &cpus_);
  std::unique_ptr<GridRunner> runner;
  KernelThread thread(this);
  std::size_t launches = 0;  // Since signal 0 was last stored.
  OpList taken;
  const auto has_news = [this] { return closing_ || !queued_.empty(); };
  for (;;) {
    std::unique_lock lock(mutex_);
    if (std::exchange(running_, false)) drained_.notify_one();
    if (runner && !changed_.wait_for(lock, kKeepFibers, has_news)) {
      lock.unlock();
      runner.reset();
      continue;
    }
    changed_.wait(lock, has_news);
    if (queued_.empty()) return;
    std::swap(taken, queued_);
    running_ = true;
    lock.unlock();

    for (std::size_t i = 0; i < taken.size(); ++i) {
      if (const OpList::Signal& signal = taken.signal(i); signal.word != nullptr) {
        signal.word->store(signal.is_time ? nanoseconds_now() : signal.value);
        if (signal.word == signals_.data()) launches = 0;
      } else {
        const Op op = taken.op(i);
        if (op.kind == OpKind::kLaunch) thread.launch = launches++;
        execute(op, runner);
        thread.launch.reset();
      }
    }
    taken.clear();
  }
}

}  // namespace gantry::device::host
