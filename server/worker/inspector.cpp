#include "server/worker/inspector.h"

namespace gantry::worker {
namespace {

// Beyond this many, the histories of names that no handle has any more are forgotten.
constexpr std::size_t kSpareHistories = 1024;

void write_explanation(const KernelHistory& history, v1::Explanation& explanation) {
  explanation.set_total_misses(history.total_misses);
  explanation.set_storm_parameter(history.storm_parameter);
  for (const Miss& miss : history.misses) {
    v1::Miss& message = *explanation.add_misses();
    message.set_cause(static_cast<v1::MissCause>(miss.cause));
    message.set_uncached(miss.uncached);
    for (const Miss::Change& change : miss.changes) {
      v1::Change& changed = *message.add_changes();
      changed.set_parameter(change.parameter);
      changed.set_from(change.from);
      changed.set_to(change.to);
      changed.set_override(change.cure);
    }
  }
  for (std::size_t reason = 1; reason < history.pdl_drops.size(); ++reason) {
    if (history.pdl_drops[reason] == 0) continue;
    v1::PdlDrop& drop = *explanation.add_pdl_drops();
    drop.set_reason(static_cast<v1::PdlDropReason>(reason));
    drop.set_launches(history.pdl_drops[reason]);
  }
}

}  // namespace

std::shared_ptr<KernelHistory> Inspector::history_of(const std::string& kernel) {
  if (const auto found = histories_.find(kernel); found != histories_.end()) return found->second;
  if (histories_.size() >= names_in_use_ + kSpareHistories) {
    std::erase_if(histories_, [](const auto& entry) { return entry.second.use_count() == 1; });
    names_in_use_ = histories_.size();
  }
  auto history = histories_[kernel] = std::make_shared<KernelHistory>();
  history->on_storm = [this, kernel](const Storm& storm) {
    stats_.storms.add();
    protocol::FromWorker message;
    message.mutable_storm()->set_kernel(kernel);
    message.mutable_storm()->set_parameter(storm.parameter);
    message.mutable_storm()->set_variants(storm.variants);
    message.mutable_storm()->set_capped(storm.capped);
    link_.send(std::move(message));
  };
  return history;
}

void Inspector::answer(std::uint64_t call, const protocol::Inspect& question) const {
  protocol::FromWorker message;
  protocol::Inspection& inspection = *message.mutable_inspection();
  if (question.explain().empty()) {
    for (const auto& variant : cache_.ready_variants()) {
      protocol::VariantFacts& facts = *inspection.add_variants();
      write_key(*variant, *facts.mutable_key());
      facts.set_hits(variant->hits);
      facts.set_registers(variant->module->facts().registers);
      facts.set_static_shared_bytes(variant->module->facts().static_shared_bytes);
    }
  } else if (const auto found = histories_.find(question.explain());
             found != histories_.end() && found->second->total_misses > 0) {
    inspection.mutable_explanation()->set_kernel(found->first);
    write_explanation(*found->second, *inspection.mutable_explanation());
  }
  link_.answer(call, {}, std::move(message));
}

}  // namespace gantry::worker
