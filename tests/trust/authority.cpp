#include "tests/trust/authority.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "tests/support/status_matchers.h"

namespace gantry::testing {
namespace {

constexpr long kHour = 3600;

std::shared_ptr<EVP_PKEY> make_key() {
  return {EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
}

std::shared_ptr<X509> describe(const std::string& name, EVP_PKEY* key, int valid_hours, int extension,
                               const char* value) {
  std::shared_ptr<X509> certificate(X509_new(), X509_free);
  X509_set_version(certificate.get(), X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -2 * kHour);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), valid_hours * kHour);
  X509_set_pubkey(certificate.get(), key);
  const std::string text = name.empty() ? "no common name" : name;
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate.get()), name.empty() ? "O" : "CN",
                             MBSTRING_UTF8, reinterpret_cast<const unsigned char*>(text.data()),
                             static_cast<int>(text.size()), -1, 0);
  X509_EXTENSION* made = X509V3_EXT_conf_nid(nullptr, nullptr, extension, value);
  X509_add_ext(certificate.get(), made, -1);
  X509_EXTENSION_free(made);
  return certificate;
}

void sign(X509* certificate, const X509* issuer, EVP_PKEY* issuer_key) {
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
  if (X509_sign(certificate, issuer_key, EVP_sha256()) <= 0)
    throw std::runtime_error("cannot sign a certificate");
}

std::shared_ptr<BIO> create(const std::filesystem::path& path) {
  return {BIO_new_file(path.c_str(), "w"), BIO_free};
}

}  // namespace

Authority::Authority()
    : folder_(must(TemporaryFolder::create())),
      key_(make_key()),
      certificate_(describe("authority", key_.get(), 1, NID_basic_constraints, "critical,CA:TRUE")) {
  sign(certificate_.get(), certificate_.get(), key_.get());
  PEM_write_bio_X509(create(folder_.path() / "ca.pem").get(), certificate_.get());
}

TlsFiles Authority::issue(const std::string& name, int valid_hours) {
  const std::string stem = folder_.path() / std::to_string(++issued_);
  TlsFiles files{stem + ".pem", stem + ".key", folder_.path() / "ca.pem"};
  const auto key = make_key();
  const auto certificate = describe(name, key.get(), valid_hours, NID_subject_alt_name, "IP:127.0.0.1");
  sign(certificate.get(), certificate_.get(), key_.get());
  PEM_write_bio_X509(create(files.certificate).get(), certificate.get());
  PEM_write_bio_PrivateKey(create(files.key).get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return files;
}

std::vector<std::string> Authority::daemon_flags(const std::vector<std::string>& more) {
  const TlsFiles files = issue("daemon");
  std::vector<std::string> flags{"--no-standby", "--listen",        "127.0.0.1:0",
                                 "--tls-cert",   files.certificate, "--tls-key",
                                 files.key,      "--tls-client-ca", files.ca};
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

}  // namespace gantry::testing
