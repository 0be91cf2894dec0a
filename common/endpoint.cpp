#include "common/endpoint.h"

#include <arpa/inet.h>

#include <charconv>

#include "common/errors.h"

namespace gantry {

Result<Endpoint> Endpoint::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  Endpoint endpoint{std::string(text.substr(0, colon))};
  if (colon == std::string_view::npos ||
      std::from_chars(text.begin() + colon + 1, text.end(), endpoint.port) !=
          std::from_chars_result{text.end(), {}}) {
    return invalid("write HOST:PORT, as in 127.0.0.1:9464");
  }
  std::string& host = endpoint.host;
  if (host == "localhost") host = "127.0.0.1";
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    endpoint.loopback = ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  } else if (host.starts_with('[') && host.ends_with(']') &&
             inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &v6) == 1) {
    endpoint.loopback = IN6_IS_ADDR_LOOPBACK(&v6);
  } else {
    return invalid("'{}' is not a numeric address, such as 127.0.0.1 or [::1]", host);
  }
  return endpoint;
}

}  // namespace gantry
