// Asio's TCP, for the server and its clients.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <string_view>

#include "common/endpoint.h"
#include "common/errors.h"

namespace gantry::example {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;

inline Result<Tcp::endpoint> tcp_endpoint(std::string_view address) {
  auto parsed = Endpoint::parse(address);
  if (!parsed.ok()) return within(fmt::format("the address '{}'", address), parsed.status());
  std::erase_if(parsed->host, [](char c) { return c == '[' || c == ']'; });
  return Tcp::endpoint(asio::ip::make_address(parsed->host), parsed->port);
}

}  // namespace gantry::example
