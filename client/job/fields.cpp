#include "client/job/fields.h"

#include "client/job/resources.h"
#include "common/errors.h"

namespace gantry::job {

Result<Struct> lay_out(const Fields& given, const FindTarget& find_target) {
  std::vector<std::byte> bytes;
  std::vector<Struct::Pointer> pointers;
  std::size_t widest = 1;
  const auto align = [&](std::size_t width) {
    if (!given.packed) bytes.resize((bytes.size() + width - 1) / width * width);
  };
  for (std::size_t i = 0; i < given.fields.size(); ++i) {
    const Field& field = given.fields[i];
    const std::string label =
        given.fields.size() == 1 && field.type ? "values" : fmt::format("fields[{}]", i);
    const ScalarType type = field.type.value_or(ScalarType::kU64);
    widest = std::max<std::size_t>(widest, size_of(type));
    align(size_of(type));
    const auto values = pack(type, field.values, label);
    GANTRY_TRY(values);
    bytes.insert(bytes.end(), values->begin(), values->end());
    for (const std::optional<Pointer>& pointer : field.pointers) {
      if (pointer) {
        const auto target = find_target(*pointer);
        GANTRY_TRY(within(label, target.status()));
        pointers.push_back({bytes.size(), *target});
      }
      bytes.resize(bytes.size() + size_of(type));
    }
  }
  align(widest);
  Struct result(bytes);
  for (const auto& [position, target] : pointers) result.point(position, target);
  return result;
}

}  // namespace gantry::job
