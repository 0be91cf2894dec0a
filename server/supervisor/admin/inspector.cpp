#include "server/supervisor/admin/inspector.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace gantry::supervisor {
namespace {

// Sums each variant's hits over all the workers that have it.
std::map<cache::Key, protocol::VariantFacts> sum_facts(const Answers& answers) {
  std::map<cache::Key, protocol::VariantFacts> sums;
  for (const Answer& answer : answers) {
    for (const protocol::VariantFacts& facts : answer.message.inspection().variants()) {
      const protocol::VariantKey& key = facts.key();
      const auto [sum, is_new] =
          sums.try_emplace({key.digest(), {key.values().begin(), key.values().end()}}, facts);
      if (!is_new) sum->second.set_hits(sum->second.hits() + facts.hits());
    }
  }
  return sums;
}

void merge(const v1::Explanation& part, v1::Explanation& whole) {
  whole.set_total_misses(whole.total_misses() + part.total_misses());
  whole.mutable_misses()->MergeFrom(part.misses());
  if (whole.storm_parameter().empty()) whole.set_storm_parameter(part.storm_parameter());
  auto& drops = *whole.mutable_pdl_drops();
  for (const v1::PdlDrop& drop : part.pdl_drops()) {
    const auto same = std::find_if(drops.begin(), drops.end(),
                                   [&](const v1::PdlDrop& other) { return other.reason() == drop.reason(); });
    if (same == drops.end()) {
      *drops.Add() = drop;
    } else {
      same->set_launches(same->launches() + drop.launches());
    }
  }
}

void add_choice(const v1::CompilerChoice& choice, v1::Explanation& explanation) {
  const auto is_same = [&](const v1::CompilerChoice& other) {
    return other.compiler() == choice.compiler() && other.reason() == choice.reason();
  };
  if (std::ranges::none_of(explanation.compilers(), is_same)) *explanation.add_compilers() = choice;
}

}  // namespace

std::map<std::pair<std::string, std::string>, SharedDefinition> Inspector::kernels(const Identity& caller) {
  std::map<std::pair<std::string, std::string>, SharedDefinition> found;
  const auto add = [&](const SharedDefinition& definition) {
    found.try_emplace({definition->kernel.name(), definition->program.digest()}, definition);
  };
  for (const Domain& domain : supervisor_.domains().all()) {
    if (!caller.may_manage(domain.identity())) continue;
    for (const auto& [id, client] : domain.clients()) {
      for (const auto& [handle, kernel] : client->scope().kernels().all()) add(kernel.definition);
    }
  }
  for (const auto& [key, entry] : supervisor_.services().variants.entries()) {
    if (caller.may_manage(key.identity)) add(entry.definition);
  }
  return found;
}

Result<std::vector<SharedDefinition>> Inspector::named(const Identity& caller, const std::string& name) {
  std::vector<SharedDefinition> found;
  for (const auto& [key, definition] : kernels(caller)) {
    if (definition->kernel.name() == name) found.push_back(definition);
  }
  if (found.empty()) return error(Code::kNotFound, "no kernel is named '{}'", name);
  return found;
}

std::map<std::vector<std::uint64_t>, cache::SharedEntry> Inspector::variants(const Identity& caller,
                                                                             const Definition& definition) {
  std::map<std::vector<std::uint64_t>, cache::SharedEntry> found;
  for (const auto& [key, entry] : supervisor_.services().variants.entries()) {
    if (key.digest == definition.program.digest() && entry.compiled && caller.may_manage(key.identity))
      found.try_emplace(key.values, entry.compiled);
  }
  return found;
}

void Inspector::handle(const Identity& caller, const v1::ListKernelsRequest& /*request*/,
                       const OnResult<v1::ListKernelsResponse>& reply) {
  protocol::ToWorker inspect;
  inspect.mutable_inspect();
  // The list is of use even while a domain has no worker.
  supervisor_.domains().ask(
      caller, inspect, [this, caller, reply](const Answers& answers, const Status& /*failure*/) {
        auto facts = sum_facts(answers);
        v1::ListKernelsResponse response;
        for (const auto& [name, definition] : kernels(caller)) {
          v1::KernelInfo& kernel = *response.add_kernels();
          kernel.set_name(definition->kernel.name());
          kernel.set_entry(definition->kernel.entry());
          *kernel.mutable_params() = definition->kernel.params();
          *kernel.mutable_include_dirs() = definition->kernel.include_dirs();
          for (const auto& [values, compiled] : variants(caller, *definition)) {
            v1::VariantInfo& variant = *kernel.add_variants() =
                describe_variant(*definition, values, compiled.get());
            const protocol::VariantFacts& loaded = facts[{definition->program.digest(), values}];
            variant.set_hits(loaded.hits());
            variant.set_registers(loaded.registers());
            variant.set_static_shared_bytes(loaded.static_shared_bytes());
          }
        }
        reply(std::move(response));
      });
}

void Inspector::handle(const Identity& caller, const v1::ExplainRequest& request,
                       const OnResult<v1::ExplainResponse>& reply) {
  protocol::ToWorker inspect;
  inspect.mutable_inspect()->set_explain(request.name());
  supervisor_.domains().ask(
      caller, inspect,
      [this, caller, name = request.name(), reply](const Answers& answers, const Status& failure) {
        if (!failure.ok()) return reply(failure);
        v1::ExplainResponse response;
        for (const Answer& answer : answers) {
          if (answer.message.inspection().has_explanation())
            merge(answer.message.inspection().explanation(), *response.mutable_explanation());
        }
        const auto defined = named(caller, name);
        if (!defined.ok() && !response.has_explanation()) return reply(defined.status());
        std::set<std::string> warnings;
        for (const SharedDefinition& definition : defined.ok() ? *defined : std::vector<SharedDefinition>()) {
          if (definition->kernel.no_replay())
            warnings.emplace("it is defined with no_replay, so its batches are never replayed");
          for (const auto& [values, compiled] : variants(caller, *definition)) {
            const protocol::Image& image = compiled->image();
            warnings.insert(image.warnings().begin(), image.warnings().end());
            if (image.has_choice()) add_choice(image.choice(), *response.mutable_explanation());
          }
        }
        response.mutable_explanation()->mutable_warnings()->Add(warnings.begin(), warnings.end());
        response.mutable_explanation()->set_kernel(name);
        reply(std::move(response));
      });
}

void Inspector::handle(const Identity& caller, const v1::DumpRequest& request,
                       const OnResult<v1::DumpResponse>& reply) {
  const auto definitions = named(caller, request.name());
  if (!definitions.ok()) return reply(definitions.status());
  if (std::ranges::all_of(*definitions,
                          [](const SharedDefinition& each) { return each->recorded != nullptr; })) {
    return reply(error(Code::kFailedPrecondition,
                       "kernel '{}' was recorded as machine code, so it has no source and no PTX",
                       request.name()));
  }
  v1::DumpResponse response;
  cache::SharedEntry chosen;
  std::size_t matches = 0;
  for (const SharedDefinition& definition : *definitions) {
    for (const auto& [values, compiled] : variants(caller, *definition)) {
      v1::VariantInfo variant = describe_variant(*definition, values, compiled.get());
      if (!variant.id().starts_with(request.variant())) continue;
      ++matches;
      chosen = compiled;
      *response.mutable_variant() = std::move(variant);
    }
  }
  const std::string which =
      request.variant().empty() ? "" : fmt::format(" starting with '{}'", request.variant());
  if (matches == 0)
    return reply(error(Code::kNotFound, "kernel '{}' has no variant{} in memory", request.name(), which));
  if (matches > 1) {
    return reply(invalid("kernel '{}' has {} variants{}; choose one by the id that `gantry kernels` shows",
                         request.name(), matches, which));
  }
  response.set_source(chosen->image().source());
  response.set_ptx(chosen->image().ptx());
  reply(std::move(response));
}

}  // namespace gantry::supervisor
