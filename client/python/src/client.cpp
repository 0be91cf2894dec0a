// The calls behind gantry.Client.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "client/python/src/ticket.h"
#include "client/src/access.h"
#include "client/src/internals.h"

namespace gantry::python {
namespace {

using Texts = std::vector<std::string>;

// Keyword arguments, whose errors name them.
struct Fields {
  const nb::kwargs& given;

  bool flag(const char* name) const { return convert<bool>(given[name], name, "True or False"); }
  Texts texts(const char* name) const { return convert<Texts>(given[name], name, "a list of strings"); }
  std::string text(const char* name) const { return text_in(given[name], name); }
  std::optional<std::chrono::nanoseconds> time(const char* name) const {
    if (given[name].is_none()) return std::nullopt;
    return from_seconds(convert<double>(given[name], name, "a number of seconds"));
  }
  // Gives the value whose name was given. `names` has the names in the order of Enum.
  template <typename Enum>
  Enum one_of(const char* name, std::initializer_list<std::string_view> names) const {
    const auto found = std::ranges::find(names, text(name));
    if (found != names.end()) return static_cast<Enum>(found - names.begin());
    throw Failure(invalid("{} is one of {}, not '{}'", name, fmt::join(names, ", "), text(name)));
  }

  static std::string text_in(nb::handle value, std::string_view name) {
    if (!nb::isinstance<nb::bytes>(value)) return convert<std::string>(value, name, "str or bytes");
    const auto bytes = nb::borrow<nb::bytes>(value);
    return {bytes.c_str(), bytes.size()};
  }
};

std::shared_ptr<Connection> open_connection(const nb::kwargs& given) {
  using std::chrono::ceil, std::chrono::microseconds, std::chrono::milliseconds;
  const Fields fields{given};
  ConnectOptions options{
      .runtime_dir = fields.text("runtime_dir"),
      .address = fields.text("address"),
      .transport = fields.one_of<Transport>("transport", {"auto", "shm", "grpc"}),
      .on_miss = fields.one_of<OnMiss>("on_miss", {"wait", "fallback"}),
      .own_domain = fields.flag("own_domain"),
      .tls = {fields.text("tls_certificate"), fields.text("tls_key"), fields.text("tls_ca")},
      .high_priority = fields.flag("high_priority"),
      .reconnect = fields.flag("reconnect"),
      .check = fields.flag("check"),
      .allow_nan = fields.flag("allow_nan")};
  options.gpu = convert<std::optional<std::uint32_t>>(given["gpu"], "gpu", "a number from 0 on, or None");
  if (const auto time = fields.time("spin")) options.spin = ceil<microseconds>(*time);
  if (const auto time = fields.time("batch_time_limit")) options.batch_time_limit = ceil<milliseconds>(*time);
  if (const auto time = fields.time("keepalive")) options.keepalive = ceil<milliseconds>(*time);
  return std::make_shared<Connection>([&] {
    const WithoutGil released;
    return take(connect(options));
  }());
}

KernelHandle define_kernel(Connection& self, const nb::kwargs& given) {
  const Fields fields{given};
  KernelSpec spec{.code = fields.text("code"),
                  .entry = fields.text("entry"),
                  .params = fields.texts("params"),
                  .dynamic = fields.texts("dynamic"),
                  .options = fields.texts("options"),
                  .orders_itself = fields.flag("orders_itself"),
                  .keep_restrict = fields.flag("keep_restrict"),
                  .name = fields.text("name"),
                  .cap_variants = fields.flag("cap_variants"),
                  .insert_wait = fields.flag("insert_wait"),
                  .source = fields.text("source"),
                  .compiler = fields.one_of<Compiler>("compiler", {"nvrtc", "nvcc", "auto"}),
                  .no_replay = fields.flag("no_replay")};
  for (const auto [name, text] : nb::cast<nb::dict>(given["headers"]))
    spec.headers[Fields::text_in(name, "headers")] = Fields::text_in(text, "headers");
  for (const nb::handle folder : given["include_dirs"])
    spec.include_dirs.push_back(Fields::text_in(folder, "include_dirs"));
  for (const auto [key, value] : nb::cast<nb::dict>(given["variables"])) {
    const std::string name = Fields::text_in(key, "a variable's name");
    spec.variables[name] = contents_of(to_bytes(value, fmt::format("variable '{}'", name)));
  }
  KernelHandle handle{
      self.own(take(self.use([&](Client& client) { return client.kernel(spec); }))), {}, {}, {}};
  self.locked([&] {
    const auto& state = detail::Access::state(*handle.kernel);
    handle.name = state->name;
    handle.signature = state->signature;
  });
  std::ranges::copy_if(handle.signature.params(), std::back_inserter(handle.params), &Param::is_declared);
  return handle;
}

void reload_kernel(Connection& self, const KernelHandle& handle, const nb::kwargs& given) {
  const std::string code = Fields{given}.text("code");
  const std::string source = Fields{given}.text("source");
  if (code.empty() == source.empty()) throw Failure(invalid("a reload takes either code or a source"));
  check(self.use_when_idle([&](Client& client) {
    return source.empty() ? client.reload(*handle.kernel, code)
                          : client.reload_source(*handle.kernel, source);
  }));
}

std::shared_ptr<Memory> allocate(Connection& self, std::uint64_t size, bool host) {
  auto memory = std::make_shared<Memory>(Memory{self.shared_from_this(), nullptr, host});
  if (!host) {
    memory->buffer = self.own(take(self.use([&](Client& client) { return client.buffer<std::byte>(size); })));
    return memory;
  }
  const auto buffer =
      self.own(take(self.use([&](Client& client) { return client.host_buffer<std::byte>(size); })));
  memory->buffer = buffer;
  memory->mapped = MappedBuffer{{buffer, buffer->span().data()}, size};
  return memory;
}

// An empty name or type keeps the last.
void label_memory(Connection& self, const Memory& memory, const std::string& name, std::string_view type) {
  if (memory.connection.get() != &self) throw Failure(invalid("another client made the buffer"));
  check(
      self.use([&](Client& client) { return client.label(*memory.buffer, name, parse_scalar_type(type)); }));
}

std::uint64_t publish_arrays(Connection& self, const std::string& name, const nb::dict& arrays,
                             const nb::dict& stored_types, const std::string& identity) {
  std::vector<std::shared_ptr<void>> kept;
  std::vector<TensorData> tensors;
  for (const auto [key, array] : arrays)
    tensors.push_back(tensor_data(convert<std::string>(key, "a tensor's name", "str"), array, kept));
  std::map<std::string, std::string> stored;
  for (const auto [key, type] : stored_types)
    stored[nb::cast<std::string>(key)] = nb::cast<std::string>(type);
  return take(self.use(
      [&](Client& client) { return detail::publish_stored(client, name, tensors, stored, {identity}); }));
}

// The handle, its memory, and each tensor's name, offset, type, shape and stored type.
nb::tuple open_published(Connection& self, const std::string& name) {
  const auto published = self.own(take(self.use([&](Client& client) { return client.open(name); })));
  const auto memory = std::make_shared<Memory>(Memory{self.shared_from_this(), published});
  nb::list tensors;
  for (const std::string& key : self.locked([&] { return published->names(); })) {
    const Tensor tensor = take(self.locked([&] { return published->tensor(key); }));
    const std::string stored_type(take(self.locked([&] { return published->stored_type(key); })));
    const auto shape = tensor.shape.values();
    tensors.append(nb::make_tuple(key, tensor.data.offset, to_string(tensor.type),
                                  std::vector(shape.begin(), shape.end()), stored_type));
  }
  return nb::make_tuple(Opened{memory, published}, memory, tensors);
}

PendingBatch submit_batch(Connection& self, BatchBuilder& batch, bool report, bool safe_to_retry,
                          std::optional<double> start_within, bool profile) {
  SubmitOptions options{.report = report || profile, .safe_to_retry = safe_to_retry, .profile = profile};
  if (start_within) options.deadline = std::chrono::steady_clock::now() + from_seconds(*start_within);
  return {self, batch, options.report,
          [&](Client& client, const Batch& items) { return client.submit(items, options); }};
}

}  // namespace

void bind_client(nb::module_& module) {
  const nb::class_<Opened> opened(module, "Opened");
  module.def("connect", open_connection);
  nb::class_<Connection>(module, "Connection")
      .def("close", &Connection::close)
      .def("device",
           [](Connection& self) {
             const DeviceInfo device = self.use([](Client& client) { return client.device(); });
             return nb::make_tuple(device.kind, device.name, device.target, device.pdl, device.index,
                                   device.max_shared_bytes);
           })
      .def("descriptor",
           [](Connection& self) { return self.use([](Client& client) { return client.descriptor(); }); })
      .def("reconnections",
           [](Connection& self) { return self.use([](Client& client) { return client.reconnections(); }); })
      .def("kernel", define_kernel)
      .def("reload", reload_kernel)
      .def("evict",
           [](Connection& self, const KernelHandle& handle) {
             return take(self.use([&](Client& client) { return client.evict(*handle.kernel); }));
           })
      .def("allocate", allocate)
      .def("label", label_memory)
      .def("publish_arrays", publish_arrays)
      .def("publish_file",
           [](Connection& self, const std::string& name, const nb::bytes& path, const std::string& identity) {
             const std::string file = Fields::text_in(path, "path");
             return take(self.use([&](Client& client) { return client.publish(name, file, {identity}); }));
           })
      .def("unpublish",
           [](Connection& self, const std::string& name, const std::string& identity) {
             check(self.use([&](Client& client) { return client.unpublish(name, {identity}); }));
           })
      .def("open", open_published)
      .def("submit", submit_batch, "batch"_a, "report"_a, "safe_to_retry"_a, "start_within"_a.none(),
           "profile"_a)
      .def("specialize",
           [](Connection& self, BatchBuilder& batch) {
             return PendingBatch(self, batch, true, &Client::specialize);
           })
      .def("prepare", [](Connection& self, BatchBuilder& batch) {
        return PendingBatch(self, batch, true, &Client::prepare);
      });
}

}  // namespace gantry::python
