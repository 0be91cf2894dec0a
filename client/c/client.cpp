// Errors, clients and kernels.
#include "client/c/handles.h"

namespace gantry::c {
namespace {

static_assert(GANTRY_UNAUTHENTICATED == static_cast<int>(Code::kUnauthenticated));
static_assert(std::has_unique_object_representations_v<gantry_connect_options>);
static_assert(std::has_unique_object_representations_v<gantry_kernel_spec>);

Result<Client> connect_with(const gantry_connect_options* given) {
  const auto options = read_struct("gantry_connect_options", given);
  GANTRY_TRY(options);
  GANTRY_TRY(check_flags("gantry_connect_options", options->flags, GANTRY_CONNECT_ALLOW_NAN));
  const auto has = [&](std::uint64_t flag) { return (options->flags & flag) != 0; };
  std::optional<std::chrono::microseconds> spin;
  if (options->spin_us != 0) spin.emplace(options->spin_us);
  if (has(GANTRY_CONNECT_NO_SPIN)) spin.emplace(0);
  if (options->gpu > UINT32_MAX) return invalid("there is no GPU {}", options->gpu);
  if (options->gpu != 0 && !has(GANTRY_CONNECT_GPU))
    return invalid("`gpu` counts only with GANTRY_CONNECT_GPU in `flags`");
  return connect({.runtime_dir = text(options->runtime_dir),
                  .address = text(options->address),
                  .transport = has(GANTRY_CONNECT_GRPC) ? Transport::kGrpc : Transport::kAuto,
                  .on_miss = has(GANTRY_CONNECT_FALLBACK) ? OnMiss::kFallback : OnMiss::kWait,
                  .spin = spin,
                  .own_domain = has(GANTRY_CONNECT_OWN_DOMAIN),
                  .batch_time_limit = std::chrono::milliseconds(options->batch_time_limit_ms),
                  .tls = {text(options->tls_certificate), text(options->tls_key), text(options->tls_ca)},
                  .high_priority = has(GANTRY_CONNECT_HIGH_PRIORITY),
                  .reconnect = !has(GANTRY_CONNECT_NO_RECONNECT),
                  .gpu = has(GANTRY_CONNECT_GPU) ? std::optional<std::uint32_t>(options->gpu) : std::nullopt,
                  .check = has(GANTRY_CONNECT_CHECK),
                  .allow_nan = has(GANTRY_CONNECT_ALLOW_NAN)});
}

std::string to_code(const char* code, std::size_t size) {
  return size == 0 || code == nullptr ? text(code) : std::string(code, size);
}

std::vector<std::string> texts(const char* const* list, std::size_t count) {
  std::vector<std::string> all(count);
  std::transform(list, list + count, all.begin(), text);
  return all;
}

Result<Kernel> define_kernel(Client& client, const gantry_kernel_spec* given) {
  const auto spec = read_struct("gantry_kernel_spec", given);
  GANTRY_TRY(spec);
  GANTRY_TRY(check_flags("gantry_kernel_spec", spec->flags, GANTRY_KERNEL_NVRTC));
  const auto has = [&](std::uint64_t flag) { return (spec->flags & flag) != 0; };
  std::map<std::string, std::string> headers;
  for (const gantry_header& header : std::span(spec->headers, spec->header_count))
    headers[text(header.name)] = text(header.text);
  std::map<std::string, VariableValue> variables;
  for (const gantry_variable& variable : std::span(spec->variables, spec->variable_count)) {
    if (variable.data == nullptr) return invalid("the data of variable '{}' is NULL", text(variable.name));
    variables[text(variable.name)] = to_bytes(variable.data, variable.size);
  }
  if (has(GANTRY_KERNEL_NVCC) && has(GANTRY_KERNEL_NVRTC))
    return invalid("give GANTRY_KERNEL_NVCC or GANTRY_KERNEL_NVRTC, not both");
  return client.kernel({.code = to_code(spec->code, spec->code_size),
                        .entry = text(spec->entry),
                        .params = texts(spec->params, spec->param_count),
                        .dynamic = texts(spec->dynamic, spec->dynamic_count),
                        .options = texts(spec->options, spec->option_count),
                        .headers = std::move(headers),
                        .orders_itself = has(GANTRY_KERNEL_ORDERS_ITSELF),
                        .keep_restrict = has(GANTRY_KERNEL_KEEP_RESTRICT),
                        .name = text(spec->name),
                        .cap_variants = has(GANTRY_KERNEL_CAP_VARIANTS),
                        .insert_wait = has(GANTRY_KERNEL_INSERT_WAIT),
                        .source = text(spec->source),
                        .compiler = has(GANTRY_KERNEL_NVCC)    ? Compiler::kNvcc
                                    : has(GANTRY_KERNEL_NVRTC) ? Compiler::kNvrtc
                                                               : Compiler::kAuto,
                        .no_replay = has(GANTRY_KERNEL_NO_REPLAY),
                        .include_dirs = texts(spec->include_dirs, spec->include_dir_count),
                        .variables = std::move(variables)});
}

}  // namespace
}  // namespace gantry::c

using namespace gantry::c;

const char* gantry_version() { return GANTRY_VERSION; }

int32_t gantry_error_code(const gantry_error* error) {
  return error != nullptr ? static_cast<int32_t>(error->status.code()) : 0;
}

const char* gantry_error_message(const gantry_error* error) {
  return error != nullptr ? error->status.message().c_str() : "";
}

void gantry_error_free(gantry_error* error) { delete error; }

gantry_error* gantry_connect(const gantry_connect_options* options, gantry_client** client) {
  return hand_over(connect_with(options), client);
}

void gantry_client_free(gantry_client* client) { delete client; }

uint32_t gantry_client_gpu(const gantry_client* client) { return client->client.device().index; }

uint32_t gantry_client_max_shared_bytes(const gantry_client* client) {
  return client->client.device().max_shared_bytes;
}

const char* gantry_client_target(const gantry_client* client) {
  return client->client.device().target.c_str();
}

int32_t gantry_client_descriptor(gantry_client* client) { return client->client.descriptor(); }

uint64_t gantry_client_reconnections(const gantry_client* client) { return client->client.reconnections(); }

gantry_error* gantry_kernel_new(gantry_client* client, const gantry_kernel_spec* spec,
                                gantry_kernel** kernel) {
  return hand_over(define_kernel(client->client, spec), kernel);
}

void gantry_kernel_free(gantry_kernel* kernel) { delete kernel; }

gantry_error* gantry_reload(gantry_client* client, const gantry_kernel* kernel, const char* code,
                            size_t code_size) {
  return to_error(client->client.reload(kernel->kernel, to_code(code, code_size)));
}

gantry_error* gantry_reload_source(gantry_client* client, const gantry_kernel* kernel, const char* path) {
  return to_error(client->client.reload_source(kernel->kernel, text(path)));
}
