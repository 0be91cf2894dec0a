#include "server/worker/examine/items.h"

#include <algorithm>

namespace gantry::worker {
namespace {

using MaybeItem = std::optional<ItemFacts>;

MaybeItem describe_launch(const wire::Launch& launch, const LaunchSite* site) {
  if (site == nullptr) return std::nullopt;
  ItemFacts item{
      .name = site->program()->name, .computes = true, .program = site->program(), .grid = launch.item.grid};
  const std::vector<Param>& params = item.program->signature.params();
  const auto args = launch.args_and_relocations();
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (args[i].names_buffer())
      item.uses.push_back({Handle(args[i].buffer), i < params.size() ? params[i].name : ""});
  }
  return item;
}

ItemFacts::Use use_of_place(const wire::Place& place, const char* as = "") {
  return {Handle(place.buffer), as};
}

}  // namespace

std::string ItemFacts::label() const {
  return fmt::format("item {} ({}{})", index, program ? "launch " : "", name);
}

const ItemFacts::Use* ItemFacts::use_of(Handle buffer) const {
  const auto found = std::ranges::find(uses, buffer, &Use::buffer);
  return found == uses.end() ? nullptr : &*found;
}

std::vector<ItemFacts> describe_items(std::span<const std::byte> batch, Scope& scope, std::uint64_t number,
                                      std::size_t own_items) {
  std::vector<ItemFacts> items;
  for (wire::BatchReader reader(batch); !reader.at_end();) {
    MaybeItem item = reader.next(
        [&](const wire::Launch& launch) {
          return describe_launch(launch, scope.site(Handle(launch.item.kernel), number));
        },
        [](const wire::CopyItem& copy) -> MaybeItem {
          return ItemFacts{.name = "copy", .uses = {use_of_place(copy.from), use_of_place(copy.to)}};
        },
        [](const wire::FillItem& fill) -> MaybeItem {
          return ItemFacts{.name = "fill", .uses = {use_of_place(fill.to)}};
        },
        [](const wire::MatmulItem& product) -> MaybeItem {
          return ItemFacts{
              .name = "matmul",
              .computes = true,
              .uses = {use_of_place(product.out.place, "out"), use_of_place(product.a.place, "a"),
                       use_of_place(product.b.place, "b"), use_of_place(product.bias, "bias")}};
        },
        [](const wire::Addresses& addresses) -> MaybeItem {
          ItemFacts fill{.name = "fill", .uses = {use_of_place(addresses.item.to)}};
          for (const wire::Place& target : addresses.targets) fill.uses.push_back(use_of_place(target));
          return fill;
        },
        [](wire::Malformed /*item*/) { return MaybeItem(); });
    if (!item) break;
    item->index = items.size() - std::min(items.size(), own_items);
    items.push_back(std::move(*item));
  }
  return items;
}

}  // namespace gantry::worker
