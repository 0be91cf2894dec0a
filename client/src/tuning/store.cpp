#include "client/src/tuning/store.h"

#include <cstdlib>

#include "client/src/tuning/store.pb.h"
#include "common/errors.h"
#include "common/files.h"
#include "common/output_file.h"
#include "common/sha256.h"
#include "common/user_cache.h"

namespace gantry::tuning {
namespace {

constexpr int kStoreVersion = 2;

std::filesystem::path default_folder() {
  if (const char* chosen = std::getenv("GANTRY_TUNING_DIR"); chosen != nullptr && *chosen != 0) return chosen;
  const auto cache = user_cache_folder();
  return cache ? *cache / "gantry-tuning" : std::filesystem::path();
}

}  // namespace

StoredTuning::StoredTuning(const std::string& folder, std::string key)
    : folder_(folder.empty() ? default_folder() : std::filesystem::path(folder)), key_(std::move(key)) {}

std::string StoredTuning::checksum(std::string_view body) const {
  return sha256(fmt::format("gantry-tuning {} {}\n{}", kStoreVersion, key_, body));
}

std::optional<Tuning> StoredTuning::load(std::size_t candidates) const {
  if (folder_.empty()) return std::nullopt;
  const auto bytes = read_file(folder_ / key_);
  if (!bytes.ok() || bytes->size() < kSha256Bytes) return std::nullopt;
  const std::string body = bytes->substr(0, bytes->size() - kSha256Bytes);
  StoredResult stored;
  if (!bytes->ends_with(checksum(body)) || !stored.ParseFromString(body)) return std::nullopt;

  Tuning tuning{.best = stored.best(),
                .from_store = true,
                .warnings = {stored.warnings().begin(), stored.warnings().end()}};
  for (const StoredResult::Candidate& each : stored.candidates()) {
    const Status status = each.code() == 0 ? Status() : Status(code_from_number(each.code()), each.message());
    tuning.candidates.push_back({status, std::chrono::nanoseconds(each.nanoseconds()), each.finalist()});
  }
  if (tuning.candidates.size() != candidates || tuning.best >= candidates) return std::nullopt;
  return tuning;
}

Status StoredTuning::save(const Tuning& tuning) const {
  if (folder_.empty()) return error(Code::kNotFound, "this user has no home folder; set GANTRY_TUNING_DIR");
  StoredResult stored;
  stored.set_best(tuning.best);
  for (const auto& [status, time, finalist] : tuning.candidates) {
    StoredResult::Candidate& each = *stored.add_candidates();
    each.set_code(static_cast<std::uint32_t>(status.code()));
    each.set_message(status.message());
    each.set_nanoseconds(time.count());
    each.set_finalist(finalist);
  }
  for (const std::string& warning : tuning.warnings) stored.add_warnings(warning);
  const std::string body = stored.SerializeAsString();

  std::error_code problem;
  std::filesystem::create_directories(folder_, problem);
  if (problem) return system_error("create " + folder_.string(), problem.value());
  auto file = OutputFile::create(folder_ / key_);
  GANTRY_TRY(file);
  GANTRY_TRY(file->append(body + checksum(body)));
  return file->commit();
}

}  // namespace gantry::tuning
