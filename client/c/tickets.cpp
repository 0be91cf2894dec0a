#include "client/c/handles.h"
#include "client/src/access.h"

namespace gantry::c {
namespace {

static_assert(std::has_unique_object_representations_v<gantry_submit_options>);

Status mistake_in(const gantry_batch& batch) {
  const auto& state = detail::Access::state(batch.batch);
  return batch.mistake.ok() && state ? state->mistake : batch.mistake;
}

Result<Ticket> submit_batch(Client& client, const gantry_batch& batch, const gantry_submit_options* given) {
  const auto options = read_struct("gantry_submit_options", given);
  GANTRY_TRY(options);
  GANTRY_TRY(check_flags("gantry_submit_options", options->flags, GANTRY_SUBMIT_QUIET));
  GANTRY_TRY(mistake_in(batch));
  const auto has = [&](std::uint64_t flag) { return (options->flags & flag) != 0; };
  return client.submit(batch.batch, {.report = has(GANTRY_SUBMIT_QUIET),
                                     .safe_to_retry = has(GANTRY_SUBMIT_SAFE_TO_RETRY),
                                     .deadline = deadline_after(options->start_within_ns),
                                     .profile = has(GANTRY_SUBMIT_PROFILE)});
}

Result<Ticket> prepare_batch(Client& client, const gantry_batch& batch) {
  GANTRY_TRY(mistake_in(batch));
  return client.prepare(batch.batch);
}

gantry_item_profile from_profile(const ItemProfile& item) {
  return {.name = item.name.c_str(),
          .start_ns = static_cast<std::uint64_t>(item.start.count()),
          .time_ns = static_cast<std::uint64_t>(item.time.count()),
          .share = item.share,
          .occupancy = item.occupancy,
          .index = item.index,
          .grid = {item.grid.x, item.grid.y, item.grid.z},
          .block = {item.block.x, item.block.y, item.block.z},
          .shared_bytes = item.shared_bytes,
          .registers = item.registers};
}

}  // namespace
}  // namespace gantry::c

using namespace gantry::c;

gantry_error* gantry_submit(gantry_client* client, const gantry_batch* batch,
                            const gantry_submit_options* options, gantry_ticket** ticket) {
  return hand_over(submit_batch(client->client, *batch, options), ticket);
}

gantry_error* gantry_prepare(gantry_client* client, const gantry_batch* batch, gantry_ticket** ticket) {
  return hand_over(prepare_batch(client->client, *batch), ticket);
}

gantry_error* gantry_save_job(gantry_client* client, const char* path, const gantry_batch* batch) {
  const gantry::Status mistake = mistake_in(*batch);
  return to_error(mistake.ok() ? client->client.save_job(text(path), batch->batch) : mistake);
}

void gantry_ticket_free(gantry_ticket* ticket) { delete ticket; }

gantry_error* gantry_ticket_wait(gantry_ticket* ticket) { return to_error(ticket->ticket.wait()); }

gantry_error* gantry_ticket_wait_for(gantry_ticket* ticket, uint64_t timeout_ns, int32_t* ended) {
  const auto outcome = ticket->ticket.wait_for(to_duration(timeout_ns));
  *ended = outcome.has_value() ? 1 : 0;
  return outcome ? to_error(*outcome) : nullptr;
}

uint64_t gantry_ticket_generation(const gantry_ticket* ticket, const gantry_published* published) {
  return ticket->ticket.generation(published->published);
}

const gantry_item_profile* gantry_ticket_profile(gantry_ticket* ticket, size_t index) {
  if (ticket->profile.empty())
    std::ranges::transform(ticket->ticket.report().profile, std::back_inserter(ticket->profile),
                           from_profile);
  return index < ticket->profile.size() ? &ticket->profile[index] : nullptr;
}

const char* gantry_ticket_profile_table(gantry_ticket* ticket) {
  if (ticket->profile_table.empty()) ticket->profile_table = to_string(ticket->ticket.report().profile);
  return ticket->profile_table.c_str();
}

const char* gantry_ticket_printed(const gantry_ticket* ticket, size_t* size) {
  const std::string& printed = ticket->ticket.report().printed;
  if (size != nullptr) *size = printed.size();
  return printed.c_str();
}

const char* gantry_ticket_warning(const gantry_ticket* ticket, size_t index) {
  const std::vector<std::string>& warnings = ticket->ticket.report().warnings;
  return index < warnings.size() ? warnings[index].c_str() : nullptr;
}
