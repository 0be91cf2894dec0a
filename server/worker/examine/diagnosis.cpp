#include "server/worker/examine/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/module/cubin.h"
#include "common/text.h"
#include "common/utf8.h"

namespace gantry::worker {
namespace {

constexpr std::size_t kMostKernelsNamed = 8;
constexpr std::size_t kLongestPart = 1000;
// The compilers know a kernel's source by this name, so that the name of its file is in no variant's key.
constexpr std::string_view kSourceName = "<source>";

// An item that may have faulted.
struct Candidate {
  const RunningBatch* batch;
  const ItemFacts* item;
};

std::vector<Candidate> running_in(const RunningBatch& batch) {
  std::vector<Candidate> candidates;
  std::size_t launches = 0;
  for (const ItemFacts& item : batch.items) {
    if (!item.computes || item.is_empty_launch()) continue;
    const bool is_faulted = item.program && launches++ == batch.faulted_launch;
    const bool is_running = !batch.running_item || &item == &batch.items[*batch.running_item];
    if (batch.faulted_launch ? is_faulted : is_running) candidates.push_back({&batch, &item});
  }
  return candidates;
}

// Keeps the candidates that pass the test, unless none does.
template <typename Test>
void narrow(std::vector<Candidate>& candidates, const Test& test) {
  if (std::ranges::any_of(candidates, test)) std::erase_if(candidates, std::not_fn(test));
}

// Gives "fill" for "void ns::fill<T>(T*) [with T = int]".
std::string_view base_name(std::string_view function) {
  function = function.substr(0, function.find_first_of("(<"));
  return function.substr(function.find_last_of(" :") + 1);
}

// An assert shows its kernel by the code that holds its text. Kernels of one file may all hold that, but then
// the assert's function may be one of them.
void narrow_by(const console::Assertion& assertion, const Variants& variants,
               std::vector<Candidate>& candidates) {
  const auto any_variant = [&](const auto& test) {
    return [&variants, test](const Candidate& candidate) {
      const auto& program = candidate.item->program;
      bool is_loaded = false;
      for (const auto& variant : variants) {
        if (!program || variant->program->digest != program->digest) continue;
        if (test(*variant)) return true;
        is_loaded = true;
      }
      return program && !is_loaded;
    };
  };
  narrow(candidates, any_variant([&](const Variant& variant) {
           const auto holds = [&](const std::string& text) {
             return variant.assert_texts->find(text) != std::string::npos;
           };
           return !variant.assert_texts || (holds(assertion.condition) && holds(assertion.function));
         }));
  const std::string_view name = base_name(assertion.function);
  narrow(candidates,
         any_variant([name, mangled = fmt::format("{}{}", name.size(), name)](const Variant& variant) {
           return variant.symbol == name || variant.symbol.find(mangled) != std::string::npos;
         }));
}

// A kernel can put any bytes in an assert's texts, and a message must be UTF-8.
std::string fit_for_message(std::string_view text) {
  std::string shown = printable(shorten(text, kLongestPart));
  if (!is_utf8(shown)) std::ranges::replace_if(shown, [](unsigned char c) { return c > '~'; }, '?');
  return shown;
}

std::string describe_assertion(const console::Assertion& assertion, const ItemFacts& item) {
  const bool in_source = assertion.file == kSourceName && item.program;
  return fmt::format("{}:{}: assertion `{}` failed in {}{}{}",
                     fit_for_message(in_source ? item.program->file : assertion.file), assertion.line,
                     fit_for_message(assertion.condition), fit_for_message(assertion.function),
                     assertion.thread.empty() ? "" : ", ", fit_for_message(assertion.thread));
}

// The candidates are those of one batch.
void describe_candidates(std::span<const Candidate> candidates, protocol::Suspect& suspect) {
  std::vector<std::string_view> names;
  for (const Candidate& candidate : candidates) {
    const std::string_view name = shorten(candidate.item->name, kLongestPart);
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  suspect.set_is_exact(names.size() == 1);
  if (candidates.size() == 1) return suspect.set_what(candidates.front().item->label());
  if (names.size() == 1)
    return suspect.set_what(fmt::format("one of its {} launches of {}", candidates.size(), names.front()));
  const std::size_t named = std::min(names.size(), kMostKernelsNamed);
  suspect.set_what(
      fmt::format("one of its kernels ({}{})", fmt::join(std::span(names).first(named), ", "),
                  named < names.size() ? fmt::format(" and {} more", names.size() - named) : ""));
}

}  // namespace

std::optional<std::string> assert_texts_in(std::string_view code) {
  const auto cubin = module::Cubin::read(code);
  if (!cubin.ok()) return std::nullopt;
  return std::string(code.find("__assertfail") != std::string_view::npos ? cubin->initial_values() : "");
}

protocol::Diagnosis diagnose(std::span<const RunningBatch> batches,
                             const std::optional<console::Assertion>& assertion, const Variants& variants) {
  std::vector<Candidate> candidates;
  for (const RunningBatch& batch : batches)
    std::ranges::copy(running_in(batch), std::back_inserter(candidates));
  narrow(candidates, [](const Candidate& candidate) { return candidate.batch->faulted_launch.has_value(); });
  if (assertion) narrow_by(*assertion, variants, candidates);

  protocol::Diagnosis diagnosis;
  for (auto first = candidates.begin(); first != candidates.end();) {
    const auto end = std::find_if(first, candidates.end(),
                                  [&](const Candidate& each) { return each.batch != first->batch; });
    protocol::Suspect& suspect = *diagnosis.add_suspects();
    suspect.set_client(first->batch->client);
    suspect.set_batch(first->batch->number);
    describe_candidates({first, end}, suspect);
    if (assertion) suspect.set_assertion(describe_assertion(*assertion, *first->item));
    first = end;
  }
  return diagnosis;
}

}  // namespace gantry::worker
