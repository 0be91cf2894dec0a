#include "client/src/tuning/store.h"

#include <boost/crc.hpp>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "common/errors.h"
#include "common/files.h"
#include "common/output_file.h"
#include "common/user_cache.h"

namespace gantry::tuning {
namespace {

constexpr int kStoreVersion = 1;

std::filesystem::path default_folder() {
  if (const char* chosen = std::getenv("GANTRY_TUNING_DIR"); chosen != nullptr && *chosen != 0) return chosen;
  const auto cache = user_cache_folder();
  return cache ? *cache / "gantry-tuning" : std::filesystem::path();
}

std::string checksum_line(std::string_view text) {
  boost::crc_32_type checksum;
  checksum.process_bytes(text.data(), text.size());
  return fmt::format("{:08x}\n", checksum.checksum());
}

}  // namespace

StoredTuning::StoredTuning(const std::string& folder, std::string key)
    : folder_(folder.empty() ? default_folder() : std::filesystem::path(folder)), key_(std::move(key)) {}

std::string StoredTuning::heading() const {
  return fmt::format("gantry-tuning {} {}\n", kStoreVersion, key_);
}

std::optional<Tuning> StoredTuning::load(std::size_t candidates) const {
  if (folder_.empty()) return std::nullopt;
  const auto text = read_file(folder_ / key_);
  if (!text.ok() || !text->starts_with(heading())) return std::nullopt;
  const std::string body = text->substr(0, text->size() - checksum_line("").size());
  if (*text != body + checksum_line(body)) return std::nullopt;

  std::istringstream in(body);
  in.imbue(std::locale::classic());
  in.ignore(std::ssize(heading()));
  Tuning tuning{.candidates = std::vector<TunedCandidate>(candidates), .from_store = true};
  std::size_t count = 0;
  in >> tuning.best >> count;
  for (TunedCandidate& candidate : tuning.candidates) {
    std::int64_t nanoseconds = 0;
    std::uint32_t code = 0;
    std::string message;
    in >> nanoseconds >> candidate.finalist >> code >> std::quoted(message);
    candidate.time = std::chrono::nanoseconds(nanoseconds);
    if (code != 0) candidate.status = {code_from_number(code), std::move(message)};
  }
  if (!in || count != candidates || tuning.best >= count) return std::nullopt;
  for (std::string warning; in >> std::quoted(warning);) tuning.warnings.push_back(warning);
  return tuning;
}

Status StoredTuning::save(const Tuning& tuning) const {
  if (folder_.empty()) return error(Code::kNotFound, "this user has no home folder; set GANTRY_TUNING_DIR");
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << heading() << tuning.best << ' ' << tuning.candidates.size() << '\n';
  for (const auto& [status, time, finalist] : tuning.candidates) {
    out << time.count() << ' ' << finalist << ' ' << static_cast<int>(status.code()) << ' '
        << std::quoted(status.message()) << '\n';
  }
  for (const std::string& warning : tuning.warnings) out << std::quoted(warning) << '\n';

  std::error_code problem;
  std::filesystem::create_directories(folder_, problem);
  if (problem) return system_error("create " + folder_.string(), problem.value());
  auto file = OutputFile::create(folder_ / key_);
  GANTRY_TRY(file);
  GANTRY_TRY(file->append(out.str() + checksum_line(out.str())));
  return file->commit();
}

}  // namespace gantry::tuning
