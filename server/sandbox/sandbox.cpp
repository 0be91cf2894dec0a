#include "server/sandbox/sandbox.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "common/descriptor.h"
#include "common/errors.h"

namespace gantry::sandbox {
namespace {

// The distributions' kernel headers are older than the kernels that they run on.
constexpr std::uint64_t kFirstAbiRights = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;
constexpr std::uint64_t kRefer = 1 << 13;
constexpr std::uint64_t kTruncate = 1 << 14;
constexpr std::uint64_t kBindAndConnectTcp = 0b11;
struct RulesetAttributes {
  std::uint64_t handled_access_fs;
  std::uint64_t handled_access_net;
};

constexpr std::uint64_t kReadRights =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t kFileRights =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;

long abi_version() {
  return syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

Status allow(const Descriptor& ruleset, const std::filesystem::path& path, std::uint64_t rights) {
  const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file.valid()) return {};
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) rights &= kFileRights;
  const landlock_path_beneath_attr rule{.allowed_access = rights, .parent_fd = file.get()};
  if (syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0) return {};
  const int number = errno;
  return system_error("allow access to " + path.string(), number);
}

}  // namespace

Rules system_rules() {
  return {.readable = {"/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/dev/urandom"},
          .writable = {"/dev/null"}};
}

bool landlock_available() { return abi_version() > 0; }

Status confine(const Rules& rules) {
  const long abi = abi_version();
  if (abi <= 0) return {};
  const RulesetAttributes handled{
      .handled_access_fs = kFirstAbiRights | (abi >= 2 ? kRefer : 0) | (abi >= 3 ? kTruncate : 0),
      .handled_access_net = abi >= 4 ? kBindAndConnectTcp : 0};
  const Descriptor ruleset(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!ruleset.valid()) return system_error("make a Landlock ruleset");
  for (const auto& path : rules.readable) GANTRY_TRY(allow(ruleset, path, kReadRights));
  for (const auto& path : rules.writable) GANTRY_TRY(allow(ruleset, path, handled.handled_access_fs));
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_landlock_restrict_self, ruleset.get(), 0) != 0) {
    return system_error("confine the process with Landlock");
  }
  return {};
}

}  // namespace gantry::sandbox
