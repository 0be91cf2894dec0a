#include "server/worker/examine/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "common/module/cubin.h"
#include "common/text.h"
#include "common/utf8.h"
#include "server/protocol/user_part.h"

namespace gantry::worker {
namespace {

constexpr std::size_t kMostKernelsNamed = 8;
constexpr std::size_t kLongestPart = 1000;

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
    const bool is_faulted = item.program && batch.faulted_launch && launches++ == batch.faulted_launch->index;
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

// Whether a loaded variant of the item's kernel passes the test. `if_unloaded` is for a kernel that has none.
template <typename Test>
bool any_variant(const Variants& variants, const ItemFacts& item, bool if_unloaded, const Test& test) {
  if (!item.program) return false;
  auto own = variants | std::views::filter([&](const auto& variant) {
               return variant->program->digest == item.program->digest;
             });
  return own.empty() ? if_unloaded
                     : std::ranges::any_of(own, [&](const auto& variant) { return test(*variant); });
}

// Whether the kernel's code holds the assert's text. `if_unknown` is for code that does not show its texts.
bool holds(const Variants& variants, const ItemFacts& item, const console::Assertion& assertion,
           bool if_unknown) {
  return any_variant(variants, item, if_unknown, [&](const Variant& variant) {
    const auto has = [&](const std::string& text) {
      return variant.assert_texts->find(text) != std::string::npos;
    };
    return variant.assert_texts ? has(assertion.condition) && has(assertion.function) : if_unknown;
  });
}

// An assert shows its kernel by the code that holds its text. Kernels of one file may all hold that, but then
// the assert's function may be one of them.
void narrow_by(const console::Assertion& assertion, const Variants& variants,
               std::vector<Candidate>& candidates) {
  narrow(candidates, [&](const Candidate& each) { return holds(variants, *each.item, assertion, true); });
  const std::string_view name = base_name(assertion.function);
  const auto is_named = [name, mangled = fmt::format("{}{}", name.size(), name)](const Variant& variant) {
    return variant.symbol == name || variant.symbol.find(mangled) != std::string::npos;
  };
  narrow(candidates,
         [&](const Candidate& each) { return any_variant(variants, *each.item, true, is_named); });
}

// A kernel can put any bytes in an assert's texts, and a message must be UTF-8.
std::string fit_for_message(std::string_view text) {
  std::string shown = printable(shorten(text, kLongestPart));
  if (!is_utf8(shown)) std::ranges::replace_if(shown, [](unsigned char c) { return c > '~'; }, '?');
  return shown;
}

std::string describe_assertion(const console::Assertion& assertion, const ItemFacts& item) {
  const bool in_source = assertion.file == protocol::kUserPart && item.program;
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
    // One of several suspects gets the text only if its own code has it.
    const bool is_alone = first == candidates.begin() && end == candidates.end();
    if (assertion && (is_alone || holds(variants, *first->item, *assertion, false)))
      suspect.set_assertion(describe_assertion(*assertion, *first->item));
    first = end;
  }
  return diagnosis;
}

}  // namespace gantry::worker
