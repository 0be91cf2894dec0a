#include "common/module/bundle.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/errors.h"
#include "common/module/bytes.h"
#include "common/module/code.h"
#include "common/sha256.h"
#include "common/text.h"

namespace gantry::module {
namespace {

constexpr std::uint32_t kBundleVersion = 1;
constexpr int kMaxBundleVariants = 1024;

using Checksum = std::array<char, kSha256Bytes>;

struct BundleHeader {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t manifest_size;
  std::uint64_t code_size;
  Checksum checksum;
};
static_assert(sizeof(BundleHeader) == 56);

Checksum checksum_of(std::string_view bytes) {
  Checksum checksum{};
  sha256(bytes).copy(checksum.data(), checksum.size());
  return checksum;
}

// Protobuf's parser does not limit the nesting of lists, and takes 300 bytes of memory for each level. It
// accepts more than strict JSON, such as single quotes, so a JSON library cannot do this check.
Status check_nesting(std::string_view json) {
  constexpr int kMostLevels = 100;
  int levels = 0;
  char quote = 0;
  for (std::size_t i = 0; i < json.size() && levels <= kMostLevels; ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if ((c == '"' || c == '\'') && (quote == 0 || quote == c)) quote = quote == 0 ? c : '\0';
    if (quote == 0 && (c == '[' || c == ']')) levels += c == '[' ? 1 : -1;
  }
  if (levels <= kMostLevels) return {};
  return error(Code::kResourceExhausted, "the bundle's manifest: the nesting limit is {} levels",
               kMostLevels);
}

}  // namespace

Result<Bundle> read_bundle(std::string_view file) {
  if (!file.starts_with(kBundleMagic)) return invalid("it is not a bundle");
  const auto header = read_at<BundleHeader>(file, 0);
  if (header && header->version != kBundleVersion) {
    return invalid("the bundle has format version {}, and this Gantry reads version {}; update Gantry",
                   header->version, kBundleVersion);
  }
  const auto text = header ? slice(file, sizeof *header, header->manifest_size) : std::nullopt;
  const auto code = text ? slice(file, sizeof *header + text->size(), header->code_size) : std::nullopt;
  if (!header || !text || !code) return invalid("the bundle is cut short, at {} bytes", file.size());
  if (code->end() != file.end() || checksum_of(file.substr(sizeof *header)) != header->checksum)
    return invalid("the bundle is damaged: its size or checksum is wrong");

  GANTRY_TRY(check_nesting(*text));
  Bundle bundle{{}, *text, *code};
  const auto parsed = google::protobuf::util::JsonStringToMessage(std::string(*text), &bundle.manifest);
  if (!parsed.ok()) return invalid("the bundle's manifest: {}", printable(shorten(parsed.ToString(), 300)));
  const int count = bundle.manifest.variants_size();
  if (count == 0 || count > kMaxBundleVariants)
    return invalid("the bundle has {} variants; it must have 1 to {}", count, kMaxBundleVariants);
  std::set<std::pair<std::uint64_t, std::uint64_t>> pieces;
  for (int i = 0; i < count; ++i) {
    const v1::BundleVariant& variant = bundle.manifest.variants(i);
    if (variant.size() == 0 || !slice(*code, variant.offset(), variant.size()))
      return invalid("variants[{}]: its code is empty, or not in the bundle", i);
    pieces.emplace(variant.offset(), variant.size());
  }
  if (std::ranges::adjacent_find(pieces, [](auto a, auto b) { return a.first + a.second > b.first; }) !=
      pieces.end())
    return invalid("two variants of the bundle share only part of their code");
  return bundle;
}

std::string write_bundle(std::string_view manifest_text, std::string_view code) {
  const std::string body = std::string(manifest_text).append(code);
  BundleHeader header{
      {}, kBundleVersion, static_cast<std::uint32_t>(manifest_text.size()), code.size(), checksum_of(body)};
  kBundleMagic.copy(header.magic.data(), header.magic.size());
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + body;
}

}  // namespace gantry::module
