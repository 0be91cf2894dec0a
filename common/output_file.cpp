#include "common/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "common/errors.h"

namespace gantry {

Result<OutputFile> OutputFile::create(const std::filesystem::path& path) {
  OutputFile file;
  file.path_ = path;
  std::error_code problem;
  if (is_directory(path, problem)) return invalid("{} is a folder; name a file in it", path.string());
  if (exists(path, problem) && !is_regular_file(path, problem)) {
    file.descriptor_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    if (is_symlink(path, problem)) {
      if (auto target = canonical(path, problem); !problem) file.path_ = std::move(target);
    }
    const std::string partial = fmt::format("{}.{:08x}.partial", file.path_.string(), std::random_device()());
    file.descriptor_ = Descriptor(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file.descriptor_.valid()) file.partial_ = partial;
  }
  if (!file.descriptor_.valid()) return file.failure();
  return file;
}

OutputFile::~OutputFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

Status OutputFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = write(descriptor_.get(), bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) return failure();
    if (put > 0) bytes.remove_prefix(put);
  }
  return {};
}

Status OutputFile::write_at(std::uint64_t offset, std::string_view bytes) {
  return lseek(descriptor_.get(), static_cast<off_t>(offset), SEEK_SET) < 0 ? failure() : append(bytes);
}

Status OutputFile::commit() {
  if (partial_.empty()) return {};
  if (fdatasync(descriptor_.get()) != 0 || rename(partial_.c_str(), path_.c_str()) != 0) return failure();
  partial_.clear();
  return {};
}

Status OutputFile::failure() const {
  const int number = errno;
  return system_error("write " + path_.string(), number);
}

}  // namespace gantry
