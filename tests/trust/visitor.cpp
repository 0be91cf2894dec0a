#include "tests/trust/visitor.h"

#include <grp.h>

#include <iostream>

#include "tests/support/kernels.h"

namespace gantry::testing {

Visitor::Visitor(const ConnectOptions& options, uid_t user, gid_t group) {
  auto [here, there] = must(socket_pair());
  socket_ = std::move(here);
  process_ =
      must(Process::spawn({std::filesystem::read_symlink("/proc/self/exe"), std::string(kVisit),
                           std::to_string(user), std::to_string(group), options.runtime_dir, options.address,
                           std::to_string(static_cast<int>(options.transport))},
                          {.descriptors = {{there.get(), STDIN_FILENO}, {there.get(), STDOUT_FILENO}}}));
  there = Descriptor();
  for (char c = 0; read(socket_.get(), &c, 1) == 1 && c != '\n';) outcome_ += c;
}

int visit(const std::vector<std::string>& arguments) {
  const uid_t user = std::stoul(arguments.at(0));
  const gid_t group = std::stoul(arguments.at(1));
  // The group is a supplementary one, as it is for most users.
  if (user != geteuid() && (setgroups(1, &group) != 0 || setgid(user) != 0 || setuid(user) != 0)) return 1;
  const auto report = [](const Status& status) {
    std::cout << status.to_string() << '\n' << std::flush;
    std::cin.get();
    return 0;
  };
  auto client = connect({.runtime_dir = arguments.at(2),
                         .address = arguments.at(3),
                         .transport = static_cast<Transport>(std::stoi(arguments.at(4)))});
  if (!client.ok()) return report(client.status());
  const auto numbers = must(client->buffer<int>(256));
  const Kernel add = must(client->kernel(add_spec()));
  return report(client->submit(batch_of(add, numbers, 1, 1)).wait());
}

}  // namespace gantry::testing
