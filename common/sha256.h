// SHA-256, from OpenSSL. A digest is raw bytes, not text.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's.

namespace gantry {

inline constexpr std::size_t kSha256Bytes = 32;

// The SHA-256 of the bytes that have been added. Its owner uses it from one thread at a time.
class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  // It is the last call on the object.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);

}  // namespace gantry
