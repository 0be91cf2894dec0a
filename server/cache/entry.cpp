#include "server/cache/entry.h"

#include <bit>
#include <boost/algorithm/hex.hpp>

#include "common/sha256.h"
#include "common/text.h"

namespace gantry::cache {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kHeader = "GANTRYKC\1\0\0\0"sv;
constexpr std::string_view kSuffix = ".v1.gantry";
constexpr std::size_t kIdDigits = 64;

static_assert(std::endian::native == std::endian::little);

Status damaged(std::string why) { return {Code::kDataLoss, std::move(why)}; }

}  // namespace

std::string Key::id() const {
  return boost::algorithm::hex_lower(sha256(digest + std::string(text_of(std::as_bytes(std::span(values))))));
}

std::string Key::file_name() const { return id().append(kSuffix); }

Key key_of(const Entry& entry) { return {entry.digest(), {entry.values().begin(), entry.values().end()}}; }

bool is_entry_name(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kIdDigits && name.substr(kIdDigits) == kSuffix;
}

std::string encode(const Entry& entry) {
  std::string bytes(kHeader);
  entry.AppendToString(&bytes);
  bytes += sha256(bytes);
  return bytes;
}

Result<Entry> decode(std::string_view bytes, const Key& key) {
  if (bytes.size() < kHeader.size() + kSha256Bytes) return damaged("it is cut short");
  const std::string_view content = bytes.substr(0, bytes.size() - kSha256Bytes);
  if (sha256(content) != bytes.substr(content.size())) return damaged("its checksum is wrong");
  const std::string_view body = content.substr(kHeader.size());
  Entry entry;
  if (!content.starts_with(kHeader) || !entry.ParseFromArray(body.data(), static_cast<int>(body.size())))
    return damaged("it is not in version 1 of the format");
  if (key_of(entry) != key) return damaged("it holds another variant");
  return entry;
}

}  // namespace gantry::cache
