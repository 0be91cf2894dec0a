#include "client/job/runner.h"

#include <algorithm>

#include "client/job/call.h"
#include "client/job/output.h"
#include "client/job/resources.h"
#include "client/job/sending.h"
#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/internals.h"
#include "common/errors.h"

namespace gantry::job {

Result<std::uint64_t> repeat_of(const std::optional<Literal>& given) {
  const auto repeat = given ? to_bits(ScalarType::kU64, *given) : 1U;
  GANTRY_TRY(within("repeat", repeat.status()));
  if (*repeat == 0) return invalid("repeat must be at least 1");
  return *repeat;
}

Result<std::string> Runner::run(const Step& step) {
  remarks_ = {};
  return std::visit([this](const auto& kind) { return perform(kind); }, step);
}

Result<std::string> Runner::perform(const LaunchItem& step) {
  const auto submission = Submission::of(step.sending);
  GANTRY_TRY(submission);
  Batch batch;
  GANTRY_TRY(add_item(batch, step, resources_));
  return finish(client_.submit(batch, submission->options(true)), {step.kernel});
}

Result<std::string> Runner::perform(const SpecializeStep& step) {
  Batch batch;
  GANTRY_TRY(add_item(batch, step.launch, resources_));
  return finish(client_.specialize(batch), {step.launch.kernel});
}

Result<std::string> Runner::perform(const BatchStep& step) {
  const auto repeat = repeat_of(step.repeat);
  GANTRY_TRY(repeat);
  const auto submission = Submission::of(step.sending);
  GANTRY_TRY(submission);
  Batch batch;
  GANTRY_TRY(add_items(batch, step.items, resources_));
  std::vector<std::string> kernels;
  for (const Item& item : step.items) {
    if (const LaunchItem* launch = launch_in(item)) kernels.push_back(launch->kernel);
  }

  // The library writes the remarks of a batch that asks for no report to standard error.
  const bool checked = detail::Access::state(client_)->options().check;
  for (std::uint64_t i = 1; i < *repeat; ++i) {
    Ticket ticket = client_.submit(batch, submission->options(checked));
    GANTRY_TRY(await(ticket));
  }
  const auto launches = finish(client_.submit(batch, submission->options(true)), kernels);
  GANTRY_TRY(launches);
  return fmt::format(R"({{"launches": [{}]}})", *launches);
}

Result<std::string> Runner::perform(const ReadStep& step) {
  const auto found = resources_.buffer(step.buffer);
  GANTRY_TRY(found);
  const LiveBuffer& buffer = **found;
  const BufferView whole = buffer.view;
  const std::uint64_t element = size_of(buffer.type);
  const std::uint64_t length = whole.size / element;

  const auto first = to_bits(ScalarType::kU64, step.first);
  GANTRY_TRY(within("first", first.status()));
  const std::uint64_t rest = length - std::min(*first, length);
  const auto count = step.count ? to_bits(ScalarType::kU64, *step.count) : rest;
  GANTRY_TRY(within("count", count.status()));
  if (*first > length || *count > rest) {
    return error(Code::kOutOfRange, "buffer '{}' has {} elements; first {} and count {} go past its end",
                 step.buffer, length, *first, *count);
  }

  const BufferView part{whole.handle, whole.offset + *first * element, *count * element};
  if (!buffer.host_memory.empty()) {
    return format_values(buffer.type, buffer.host_memory.subspan(part.offset, part.size));
  }
  std::vector<std::byte> bytes(part.size);
  GANTRY_TRY(client_.read(part, bytes));
  return format_values(buffer.type, bytes);
}

Result<std::string> Runner::perform(const EvictStep& step) {
  const auto kernel = resources_.kernel(step.kernel);
  GANTRY_TRY(kernel);
  const auto evicted = client_.evict((*kernel)->handle);
  GANTRY_TRY(evicted);
  return fmt::format(R"({{"evicted": {}, "epoch": {}}})", *evicted, detail::last_epoch(client_));
}

Result<std::string> Runner::perform(const ReloadStep& step) {
  const auto kernel = resources_.kernel(step.kernel);
  GANTRY_TRY(kernel);
  GANTRY_TRY(client_.reload((*kernel)->handle, step.code));
  return fmt::format(R"({{"epoch": {}}})", detail::last_epoch(client_));
}

Result<std::string> Runner::perform(const CallStep& step) {
  const auto repeat = repeat_of(step.repeat);
  GANTRY_TRY(repeat);
  auto call = LiveCall::open(step, client_);
  GANTRY_TRY(call);
  return call->run(*repeat);
}

Status Runner::await(Ticket& ticket) {
  Status status = ticket.wait();
  remarks_.add(ticket.report());
  return status;
}

Result<std::string> Runner::finish(Ticket ticket, const std::vector<std::string>& kernels) {
  GANTRY_TRY(await(ticket));
  const std::vector<LaunchReport>& reports = ticket.report().launches;
  if (reports.size() != kernels.size()) {
    return error(Code::kInternal, "the daemon reported {} launches of {}", reports.size(), kernels.size());
  }
  std::string text;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const auto kernel = resources_.kernel(kernels[i]);
    GANTRY_TRY(kernel);
    text += (i == 0 ? "" : ", ") + format_launch(reports[i], (*kernel)->signature);
  }
  return text;
}

}  // namespace gantry::job
