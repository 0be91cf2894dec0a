#include "server/cache/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>

#include "common/errors.h"
#include "common/user_cache.h"

namespace gantry::cache {
namespace {

namespace fs = std::filesystem;

// A temporary file's name is an entry's name and then this, with mkostemp's six characters for the Xs.
constexpr std::string_view kTemporary = ".tmp-XXXXXX";
constexpr auto kAbandonedAfter = std::chrono::minutes(10);

bool is_temporary_name(std::string_view name) {
  if (name.size() < kTemporary.size()) return false;
  const std::size_t stem = name.size() - kTemporary.size();
  return is_entry_name(name.substr(0, stem)) && name.substr(stem).starts_with(".tmp-");
}

Result<struct stat> check_private(const Descriptor& file, const fs::path& path) {
  struct stat facts{};
  if (fstat(file.get(), &facts) != 0) return system_error("examine " + path.string());
  if ((facts.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return error(Code::kPermissionDenied, "{} is not used, since others can write to it; chmod go-w it",
                 path.string());
  }
  if (facts.st_uid == geteuid() || facts.st_uid == 0) return facts;
  struct statvfs mount{};
  if (fstatvfs(file.get(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0) return facts;
  return error(Code::kPermissionDenied,
               "{} is not used, since user {} owns it and so can write to it; give it to root or to user {}",
               path.string(), facts.st_uid, geteuid());
}

// The file system's own clock is too coarse to put quick uses in order.
std::array<timespec, 2> used_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return {now, now};
}

// create_directories() would leave the mode to the umask.
Status make_private_folders(const fs::path& path) {
  if (access(path.c_str(), F_OK) == 0) return {};
  if (path.has_parent_path() && path.has_relative_path())
    GANTRY_TRY(make_private_folders(path.parent_path()));
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST) return {};
  return system_error("make " + path.string());
}

// Writes the bytes and closes the file, and sets errno if that fails. There is no fsync: what a power cut
// leaves fails the checksum.
bool fill(Descriptor file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = ::write(file.get(), bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) return false;
    if (put > 0) bytes.remove_prefix(put);
  }
  futimens(file.get(), used_now().data());
  return close(file.release()) == 0;
}

}  // namespace

Result<fs::path> default_folder() {
  const auto cache = user_cache_folder();
  if (!cache) return error(Code::kNotFound, "this user has no home folder; give --cache-dir");
  return *cache / "gantry";
}

Result<Descriptor> Folder::open() const {
  Descriptor folder(::open(path_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid()) return system_error("open " + path_.string());
  GANTRY_TRY(check_private(folder, path_));
  return folder;
}

Result<Entry> Folder::read(const Key& key) const {
  const auto folder = open();
  GANTRY_TRY(folder);
  const fs::path path = path_ / key.file_name();
  const Descriptor file(openat(folder->get(), path.filename().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) return system_error("read " + path.string());
  const auto facts = check_private(file, path);
  GANTRY_TRY(facts);
  // Protobuf takes no more than INT_MAX.
  std::string bytes(S_ISREG(facts->st_mode) && facts->st_size <= INT_MAX ? facts->st_size : 0, '\0');
  for (std::size_t have = 0; have < bytes.size();) {
    const ssize_t got = ::read(file.get(), &bytes[have], bytes.size() - have);
    if (got < 0 && errno != EINTR) return system_error("read " + path.string());
    if (got == 0) break;
    if (got > 0) have += got;
  }
  auto entry = decode(bytes, key);
  GANTRY_TRY(within(path.string() + " is damaged", entry.status()));
  return entry;
}

Status Folder::write(const Entry& entry) {
  const std::string bytes = encode(entry);
  if (bytes.size() > max_bytes_)
    return over_limit("bytes in the disk cache", max_bytes_, "--max-cache-bytes");
  GANTRY_TRY(make_private_folders(path_));
  GANTRY_TRY(open());
  const fs::path path = path_ / key_of(entry).file_name();
  std::string temporary = path.string().append(kTemporary);
  Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  const bool made = file.valid();
  if (!made || !fill(std::move(file), bytes) || rename(temporary.c_str(), path.c_str()) != 0) {
    const int number = errno;
    if (made) unlink(temporary.c_str());
    return system_error("write to " + path_.string(), number);
  }
  if (bytes.size() > allowance_) return sweep();
  allowance_ -= bytes.size();
  return {};
}

void Folder::mark_used(const Key& key) const {
  utimensat(AT_FDCWD, (path_ / key.file_name()).c_str(), used_now().data(), AT_SYMLINK_NOFOLLOW);
}

Status Folder::sweep() {
  const auto folder = open();
  GANTRY_TRY(folder);
  struct File {
    std::chrono::nanoseconds used;
    std::uint64_t size;
    std::string name;
  };
  std::vector<File> entries;
  std::uint64_t total = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::error_code problem;
  for (fs::directory_iterator next(path_, problem), end; !problem && next != end; next.increment(problem)) {
    const std::string name = next->path().filename();
    struct stat facts{};
    if (fstatat(folder->get(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(facts.st_mode))
      continue;
    const auto used =
        std::chrono::seconds(facts.st_mtim.tv_sec) + std::chrono::nanoseconds(facts.st_mtim.tv_nsec);
    if (is_temporary_name(name) && now - used > kAbandonedAfter) unlinkat(folder->get(), name.c_str(), 0);
    if (is_entry_name(name)) total += entries.emplace_back(used, facts.st_size, name).size;
  }
  if (problem) return system_error("list " + path_.string(), problem.value());

  // Listing the folder after every write would be slow, and never listing it would miss what other daemons
  // write.
  const std::uint64_t slack = max_bytes_ / 32;
  if (total > max_bytes_) {
    std::ranges::sort(entries, {}, &File::used);
    // The newest entry stays if it fits at all.
    for (const File& file : entries) {
      if (total <= (&file == &entries.back() ? max_bytes_ : max_bytes_ - slack)) break;
      if (unlinkat(folder->get(), file.name.c_str(), 0) == 0 || errno == ENOENT) total -= file.size;
    }
  }
  allowance_ = std::min(slack, max_bytes_ - std::min(total, max_bytes_));
  return {};
}

}  // namespace gantry::cache
