#include "common/renumbering.h"

#include <vector>

#include "common/batch_reader.h"
#include "common/errors.h"
#include "common/text.h"

namespace gantry::wire {
namespace {

Status append_launch(const Launch& launch, const Renumbering& renumbering, std::string& out) {
  LaunchItem item = launch.item;
  GANTRY_TRY(renumbering.kernel(item.kernel));
  const auto given = launch.args_and_relocations();
  std::vector args(given.begin(), given.end());
  for (Argument& arg : args) {
    if (!arg.names_buffer() || arg.buffer == 0) continue;
    std::uint64_t handle = arg.buffer;
    GANTRY_TRY(renumbering.buffer(handle));
    arg.buffer = handle;
  }
  out.append(text_of(std::as_bytes(std::span(&item, 1))))
      .append(text_of(std::as_bytes(std::span(args))))
      .append(text_of(launch.data));
  return {};
}

}  // namespace

Status append_renumbered(std::span<const std::byte> items, const Renumbering& renumbering, std::string& out) {
  const auto append = [&](const auto& part) {
    out += text_of(std::as_bytes(std::span(&part, 1)));
    return Status();
  };
  const auto source = [&](Place& place) {
    return place.buffer == 0 ? Status() : renumbering.buffer(place.buffer);
  };
  const auto destination = [&](Place& place) {
    return place.buffer == 0 ? Status() : renumbering.written(place.buffer);
  };
  BatchReader reader(items);
  for (std::size_t index = 0; !reader.at_end(); ++index) {
    const Status status =
        reader.next([&](const Launch& launch) { return append_launch(launch, renumbering, out); },
                    [&](CopyItem copy) -> Status {
                      GANTRY_TRY(source(copy.from));
                      GANTRY_TRY(destination(copy.to));
                      return append(copy);
                    },
                    [&](FillItem fill) -> Status {
                      GANTRY_TRY(destination(fill.to));
                      return append(fill);
                    },
                    [&](MatmulItem product) -> Status {
                      for (Place* place : {&product.a.place, &product.b.place, &product.bias})
                        GANTRY_TRY(source(*place));
                      GANTRY_TRY(destination(product.out.place));
                      return append(product);
                    },
                    [&](const Addresses& addresses) -> Status {
                      AddressesItem item = addresses.item;
                      GANTRY_TRY(destination(item.to));
                      GANTRY_TRY(append(item));
                      for (Place target : addresses.targets) {
                        GANTRY_TRY(source(target));
                        GANTRY_TRY(append(target));
                      }
                      return {};
                    },
                    [](Malformed /*item*/) { return error(Code::kInternal, "it is malformed"); });
    if (!status.ok()) return within(fmt::format("item {}", index), status);
  }
  return {};
}

}  // namespace gantry::wire
