#include "server/frontend/tcp_access.h"

#include <fmt/core.h>
#include <grpc/grpc_security_constants.h>

#include "common/text.h"

namespace gantry::frontend {
namespace {

std::string common_name(const grpc::AuthContext& caller) {
  const auto names = caller.FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  return names.empty() ? "" : std::string(names.front().begin(), names.front().end());
}

class Doorkeeper final : public grpc::AuthMetadataProcessor {
 public:
  explicit Doorkeeper(Admission admission) : admission_(std::move(admission)) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& /*metadata*/, grpc::AuthContext* caller,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    const std::string name = common_name(*caller);
    if (name.empty() || name != printable(name)) {
      return {grpc::UNAUTHENTICATED, "the client's certificate needs a common name (CN) of plain text"};
    }
    if (admission_.native_code && !identify_caller(caller, admission_).administrator) {
      return {grpc::PERMISSION_DENIED,
              fmt::format("the host device runs native code, so it admits the certificate '{}' only if "
                          "gantryd --admin-cert names it",
                          name)};
    }
    return grpc::Status::OK;
  }

 private:
  Admission admission_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> mutual_tls(const TlsKeys& keys, const Admission& admission) {
  grpc::SslServerCredentialsOptions options(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = keys.ca;
  options.pem_key_cert_pairs.push_back({keys.key, keys.certificate});
  auto credentials = grpc::SslServerCredentials(options);
  credentials->SetAuthMetadataProcessor(std::make_shared<Doorkeeper>(admission));
  return credentials;
}

supervisor::Identity identify_caller(const grpc::AuthContext* caller, const Admission& admission) {
  const std::string name = caller != nullptr ? common_name(*caller) : "";
  return name.empty() ? supervisor::Identity{"anonymous"} : admission.identity(certificate_identity(name));
}

}  // namespace gantry::frontend
