#include "common/module/fatbin.h"

#include "common/errors.h"
#include "common/module/bytes.h"

namespace gantry::module {
namespace {

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t size;
};

struct MemberHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t size;
  std::uint32_t unread[3];
  std::uint32_t architecture;
  std::uint32_t name[2];
  std::uint64_t flags;
};

constexpr std::uint16_t kPtxMember = 1;
constexpr std::uint16_t kCubinMember = 2;
constexpr std::uint64_t kForOneArchitecture = 1 << 20;
constexpr std::uint64_t kForOneFamily = 1 << 21;

}  // namespace

Result<std::vector<FatbinMember>> read_fatbin(std::string_view bytes) {
  const auto header = read_at<FatbinHeader>(bytes, 0);
  auto rest = header ? slice(bytes, header->header_size, header->size) : std::nullopt;
  if (!rest) return invalid("the fatbin is cut short, at {} bytes", bytes.size());
  std::vector<FatbinMember> members;
  while (!rest->empty()) {
    const auto member = read_at<MemberHeader>(*rest, 0);
    const auto code = member ? slice(*rest, member->header_size, member->size) : std::nullopt;
    if (!member || !code || member->header_size < sizeof(MemberHeader))
      return invalid("the fatbin is damaged: a member does not fit in it");
    rest->remove_prefix(member->header_size + member->size);
    if (member->kind != kPtxMember && member->kind != kCubinMember) continue;
    Architecture architecture{.number = member->architecture, .is_ptx = member->kind == kPtxMember};
    if ((member->flags & kForOneArchitecture) != 0) architecture.suffix = 'a';
    if ((member->flags & kForOneFamily) != 0) architecture.suffix = 'f';
    members.push_back({architecture, *code});
  }
  if (members.empty()) return invalid("the fatbin holds neither a cubin nor PTX");
  return members;
}

}  // namespace gantry::module
