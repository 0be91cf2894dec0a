#include "common/runtime_dir.h"

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>

#include "common/errors.h"

namespace gantry {
namespace {

Result<std::filesystem::path> default_path() {
  if (const char* path = std::getenv("GANTRY_RUNTIME_DIR"); path != nullptr && *path != 0) return path;
  if (const char* path = std::getenv("XDG_RUNTIME_DIR"); path != nullptr && *path != 0) {
    return std::filesystem::path(path) / "gantry";
  }
  std::string path = fmt::format("/tmp/gantry-{}", geteuid());
  struct stat folder{};
  if (lstat(path.c_str(), &folder) == 0 && folder.st_uid != geteuid()) {
    return error(Code::kPermissionDenied, "{} belongs to another user; choose another runtime directory",
                 path);
  }
  return path;
}

}  // namespace

Result<RuntimeDir> RuntimeDir::find(const std::string& chosen) {
  const Result<std::filesystem::path> path = chosen.empty() ? default_path() : chosen;
  GANTRY_TRY(path);
  std::error_code problem;
  RuntimeDir folder(std::filesystem::absolute(*path, problem));
  if (problem) return system_error("find " + path->string(), problem.value());
  if (folder.grpc_socket().native().size() >= sizeof(sockaddr_un::sun_path)) {
    return invalid("the runtime directory {} is too long: a socket's path takes at most {} bytes",
                   folder.path().string(), sizeof(sockaddr_un::sun_path) - 1);
  }
  return folder;
}

}  // namespace gantry
