// The C API against a daemon, over both transports.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static gantry_client* client;
static gantry_batch* batch;
static uint64_t transport;

static gantry_error* run(void) {
  gantry_ticket* ticket = NULL;
  gantry_error* error = gantry_submit(client, batch, NULL, &ticket);
  CHECK((error == NULL) == (ticket != NULL));
  if (error == NULL) error = gantry_ticket_wait(ticket);
  gantry_ticket_free(ticket);
  gantry_batch_clear(batch);
  return error;
}

static gantry_buffer* new_buffer(uint64_t size, uint64_t flags) {
  gantry_buffer* buffer = NULL;
  OK(gantry_buffer_new(client, size, flags, &buffer));
  return buffer;
}

static gantry_arg pointer(const gantry_buffer* buffer) {
  return (gantry_arg){GANTRY_ARG_POINTER, {.pointer = gantry_buffer_view(buffer)}};
}

static gantry_kernel* new_kernel(const char* code, const char* const* params, size_t count) {
  const gantry_header header = {"pair.h", "struct Pair { int a, b; };"};
  const gantry_kernel_spec spec = {.struct_size = sizeof spec,
                                   .code = code,
                                   .entry = "k",
                                   .params = params,
                                   .param_count = count,
                                   .options = (const char*[]){"-DSEVEN=7"},
                                   .option_count = 1,
                                   .headers = &header,
                                   .header_count = 1};
  gantry_kernel* kernel = NULL;
  OK(gantry_kernel_new(client, &spec, &kernel));
  return kernel;
}

static void every_kind_of_argument_and_option_arrives(void) {
  const char* params[] = {"ptr out", "i32 i",    "u64 u",       "f32 f",
                          "bool b",  "ptr none", "bytes8 pair", "tensor<f32, 2> t"};
  gantry_kernel* kernel = new_kernel(
      "#include \"pair.h\"\n"
      "__global__ void k(long long* out, int i, unsigned long long u, float f, bool b, int* none, Pair pair,"
      "                  gantry::Tensor<float, 2> t) {"
      "  const long long all[] = {i, (long long)(u >> 60), (long long)(2 * f), b, none == nullptr, pair.b, "
      "t.shape[1],"
      "      t.strides[0], SEVEN, GANTRY_DIV(i), gridDim.x * 100 + gridDim.y * 10 + gridDim.z,"
      "      blockDim.x * 100 + blockDim.y * 10 + blockDim.z};"
      "  for (int n = 0; n < 12; ++n) out[n] = all[n];"
      "}",
      params, COUNT(params));
  const int64_t wanted[] = {-64, 15, 5, 1, 1, 9, 3, 4, 7, 64, 123, 456};
  gantry_buffer* out = new_buffer(sizeof wanted, GANTRY_BUFFER_HOST);
  const int32_t pair[] = {8, 9};
  const gantry_tensor tensor = {gantry_buffer_view(out), GANTRY_F32, 2, (int64_t[]){2, 3}, (int64_t[]){4, 1}};
  const gantry_arg args[] = {pointer(out),
                             {GANTRY_ARG_INT, {.i = -64}},
                             {GANTRY_ARG_UINT, {.u = UINT64_MAX}},
                             {GANTRY_ARG_REAL, {.real = 2.5}},
                             {GANTRY_ARG_BOOL, {.u = 1}},
                             {.kind = GANTRY_ARG_NULL},
                             {GANTRY_ARG_BYTES, {.bytes = {pair, sizeof pair}}},
                             {GANTRY_ARG_TENSOR, {.tensor = &tensor}}};
  const gantry_launch_options options = {
      .struct_size = sizeof options, .hints = &(gantry_hint){"i", 64}, .hint_count = 1};
  gantry_batch_launch(batch, kernel, 1, 2, 3, 4, 5, 6, args, COUNT(args), &options);
  OK(run());
  CHECK(memcmp(gantry_buffer_host_memory(out), wanted, sizeof wanted) == 0);

  gantry_batch_launch(batch, kernel, 1, 1, 1, 1, 1, 1, (gantry_arg[]){pointer(out), {0}}, 2, NULL);
  FAILS(run(), GANTRY_INVALID_ARGUMENT, "item 0 (launch): argument 1: 0 is not a kind");
  gantry_batch_launch(batch, NULL, 1, 1, 1, 1, 1, 1, NULL, 0, NULL);
  FAILS(run(), GANTRY_INVALID_ARGUMENT, "the kernel is NULL");
  OK(run());
  gantry_kernel_free(kernel);
  gantry_buffer_free(out);
}

static void write_text(const char* path, const char* text) {
  FILE* file = fopen(path, "w");
  CHECK(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void include_folders_variables_and_addresses_arrive(void) {
  const char* folder = getenv("GANTRY_RUNTIME_DIR");
  char header[4096], source[4096];
  snprintf(header, sizeof header, "%s/row.h", folder);
  snprintf(source, sizeof source, "%s/k.cu", folder);
  write_text(header, "struct Row { int scale; int* out; };\n#define EXTRA 0");
  write_text(
      source,
      "#include <row.h>\n__constant__ int base[2];\n"
      "__global__ void k(Row row, int** lists) { *row.out = base[1] + row.scale * *lists[1] + EXTRA; }");
  const int32_t base[] = {0, 100};
  gantry_kernel_spec spec = {.struct_size = sizeof spec,
                             .flags = GANTRY_KERNEL_NVRTC | GANTRY_KERNEL_NVCC,
                             .source = source,
                             .entry = "k",
                             .params = (const char*[]){"bytes16 row", "ptr lists"},
                             .param_count = 2,
                             .include_dirs = &folder,
                             .include_dir_count = 1,
                             .variables = &(gantry_variable){"base", base, sizeof base},
                             .variable_count = 1};
  gantry_kernel* kernel = NULL;
  FAILS(gantry_kernel_new(client, &spec, &kernel), GANTRY_INVALID_ARGUMENT, "not both");
  spec.flags = GANTRY_KERNEL_NVRTC;
  OK(gantry_kernel_new(client, &spec, &kernel));

  gantry_buffer *out = new_buffer(4, GANTRY_BUFFER_HOST), *in = new_buffer(4, 0), *lists = new_buffer(16, 0);
  OK(gantry_write(client, gantry_buffer_view(in), &(int32_t){7}, 4));
  const int32_t row[4] = {3};
  const gantry_struct fields = {row, sizeof row, &(gantry_relocation){8, gantry_buffer_view(out)}, 1};
  const gantry_arg args[] = {{GANTRY_ARG_STRUCT, {.fields = &fields}}, pointer(lists)};
  gantry_batch_fill_addresses(batch, gantry_buffer_view(lists), (gantry_view[]){{0}, gantry_buffer_view(in)},
                              2);
  gantry_batch_launch(batch, kernel, 1, 1, 1, 1, 1, 1, args, COUNT(args), NULL);
  OK(run());
  CHECK(*(int32_t*)gantry_buffer_host_memory(out) == 121);

  write_text(header, "struct Row { int scale; int* out; };\n#define EXTRA 1000");
  OK(gantry_reload_source(client, kernel, source));
  gantry_batch_launch(batch, kernel, 1, 1, 1, 1, 1, 1, args, COUNT(args), NULL);
  OK(run());
  CHECK(*(int32_t*)gantry_buffer_host_memory(out) == 1121);

  gantry_buffer_free(in);
  gantry_batch_launch(batch, kernel, 1, 1, 1, 1, 1, 1, args, COUNT(args), NULL);
  FAILS(run(), GANTRY_NOT_FOUND, "released");
  CHECK(remove(header) == 0 && remove(source) == 0);
  gantry_kernel_free(kernel);
  gantry_buffer_free(out);
  gantry_buffer_free(lists);
}

static void a_reload_that_fails_keeps_the_old_code(void) {
  gantry_kernel* kernel = new_kernel("__global__ void k(int* x) { *x += 1; }", (const char*[]){"ptr x"}, 1);
  gantry_buffer* x = new_buffer(4, GANTRY_BUFFER_HOST);
  const gantry_arg arg = pointer(x);
  FAILS(gantry_reload(client, kernel, "__global__ void k(int* x) { nonsense; }", 0), GANTRY_INVALID_ARGUMENT,
        "nonsense");
  gantry_batch_launch(batch, kernel, 1, 1, 1, 1, 1, 1, &arg, 1, NULL);
  gantry_ticket* prepared = NULL;
  OK(gantry_prepare(client, batch, &prepared));
  OK(gantry_ticket_wait(prepared));
  OK(run());
  CHECK(*(int32_t*)gantry_buffer_host_memory(x) == 1);
  gantry_ticket_free(prepared);
  gantry_kernel_free(kernel);
  gantry_buffer_free(x);
}

static void fills_copies_and_matmuls_reach_parts_of_buffers(void) {
  gantry_buffer* buffer = new_buffer(12 * sizeof(float), 0);
  CHECK(gantry_buffer_host_memory(buffer) == NULL);
  const uint64_t handle = gantry_buffer_view(buffer).handle;
  const gantry_view a = {handle, 0, 16}, b = {handle, 16, 16}, out = {handle, 32, 16};
  float values[] = {1, 2, 3, 4};
  const float ten = 10, one = 1;
  OK(gantry_write(client, a, values, sizeof values));
  gantry_batch_copy(batch, a, b);
  gantry_batch_fill(batch, out, &ten, sizeof ten);
  const gantry_matmul product = {.struct_size = sizeof product,
                                 .type = GANTRY_F32,
                                 .m = 2,
                                 .n = 2,
                                 .k = 2,
                                 .a = {.data = a},
                                 .b = {.data = b, .flags = GANTRY_MATRIX_TRANSPOSED},
                                 .out = {.data = out},
                                 .beta = &one};
  gantry_batch_matmul(batch, &product);
  OK(run());
  OK(gantry_read(client, out, values, sizeof values));
  CHECK(values[0] == 15 && values[1] == 21 && values[2] == 21 && values[3] == 35);
  FAILS(gantry_read(client, (gantry_view){handle, 40, 16}, values, sizeof values), GANTRY_OUT_OF_RANGE, "");
  gantry_buffer_free(buffer);
}

static void an_event_loop_sees_a_batch_end(void) {
  const gantry_submit_options options = {.struct_size = sizeof options, .start_within_ns = UINT64_MAX};
  gantry_ticket* ticket = NULL;
  OK(gantry_submit(client, batch, &options, &ticket));
  for (int32_t ended = 0; !ended;) {
    OK(gantry_ticket_wait_for(ticket, 0, &ended));
    struct pollfd wanted = {gantry_client_descriptor(client), POLLIN, 0};
    CHECK(ended || poll(&wanted, 1, 60000) == 1);
  }
  gantry_ticket_free(ticket);
}

static void a_batch_sees_the_latest_generation(void) {
  int32_t values[] = {1, 2};
  gantry_tensor_data data = {"w", GANTRY_I32, 2, (int64_t[]){1, 2}, values, sizeof values};
  gantry_published* published = NULL;
  FAILS(gantry_published_open(client, "net", &published), GANTRY_NOT_FOUND, "net");
  FAILS(gantry_publish_file(client, "net", "missing.npy", NULL), GANTRY_NOT_FOUND, "missing.npy");
  OK(gantry_publish(client, "net", &data, 1, NULL));
  OK(gantry_published_open(client, "net", &published));
  CHECK(strcmp(gantry_published_name(published, 0), "w") == 0 && gantry_published_name(published, 1) == NULL);
  gantry_tensor w;
  OK(gantry_published_tensor(published, "w", &w));
  CHECK(w.type == GANTRY_I32 && w.rank == 2 && w.shape[1] == 2);
  const char* stored_type = NULL;
  OK(gantry_published_stored_type(published, "w", &stored_type));
  CHECK(strcmp(stored_type, "") == 0);
  FAILS(gantry_published_stored_type(published, "v", &stored_type), GANTRY_NOT_FOUND, "'v'");

  values[1] = 5;
  uint64_t generation = 0;
  OK(gantry_publish(client, "net", &data, 1, &generation));
  gantry_buffer* out = new_buffer(sizeof values, GANTRY_BUFFER_HOST);
  gantry_batch_copy(batch, w.data, gantry_buffer_view(out));
  gantry_ticket* ticket = NULL;
  OK(gantry_submit(client, batch, NULL, &ticket));
  OK(gantry_ticket_wait(ticket));
  CHECK(generation == 2 && gantry_ticket_generation(ticket, published) == 2);
  CHECK(memcmp(gantry_buffer_host_memory(out), values, sizeof values) == 0);
  OK(gantry_unpublish(client, "net"));
  gantry_ticket_free(ticket);
  gantry_buffer_free(out);
  gantry_published_free(published);
}

// Publishes "dot", whose output y is x[0] + 10 * x[1].
static void publish_dot(void) {
  char description[256], packed[256];
  snprintf(description, sizeof description, "%s/dot.json", getenv("GANTRY_RUNTIME_DIR"));
  snprintf(packed, sizeof packed, "%s/dot.model", getenv("GANTRY_RUNTIME_DIR"));
  FILE* file = fopen(description, "w");
  CHECK(file != NULL);
  fputs(
      "{\"kernels\": {\"dot\": {\"params\": [\"ptr x\", \"ptr y\"], \"code\":"
      "  \"__global__ void dot(float2* x, float* y) { y[blockIdx.x] = x[blockIdx.x].x + 10 * "
      "x[blockIdx.x].y; }\"}},"
      " \"model\": {\"inputs\": {\"x\": {\"type\": \"f32\", \"shape\": [2]}},"
      "  \"outputs\": {\"y\": {\"type\": \"f32\", \"shape\": [1]}},"
      "  \"sizes\": {\"8\": [{\"launch\": \"dot\", \"grid\": [8], \"args\": {\"x\": \"x\", \"y\": "
      "\"y\"}}]}}}",
      file);
  CHECK(fclose(file) == 0);
  CHECK(prints((const char*[]){"gantry", "pack", description, "-o", packed, NULL}, NULL));
  OK(gantry_publish_file(client, "dot", packed, NULL));
}

static void a_model_is_described_and_called(void) {
  gantry_model* model = NULL;
  FAILS(gantry_model_open(client, "dot", &model), GANTRY_NOT_FOUND, "dot");
  publish_dot();
  OK(gantry_model_open(client, "dot", &model));
  const gantry_model_tensor* x = gantry_model_input(model, 0);
  CHECK(strcmp(x->name, "x") == 0 && x->type == GANTRY_F32 && x->rank == 1 && x->shape[0] == 2);
  CHECK(x->row_bytes == 8 && x->min == INT64_MIN && x->max == INT64_MAX);
  CHECK(gantry_model_input(model, 1) == NULL && gantry_model_output(model, 1) == NULL);
  CHECK(strcmp(gantry_model_output(model, 0)->name, "y") == 0);
  CHECK(gantry_model_size(model, 0) == 8 && gantry_model_size(model, 1) == 0);

  float rows[] = {1, 2, 3, 4}, answers[2] = {0};
  gantry_input input = {NULL, GANTRY_F32, rows, sizeof rows};
  const gantry_output output = {"y", GANTRY_F32, answers, sizeof answers};
  gantry_call_options options = {.struct_size = sizeof options, .start_within_ns = UINT64_MAX, .size = 8};
  uint64_t generation = 0;
  OK(gantry_model_call(model, &input, 1, &output, 1, &options, &generation));
  CHECK(answers[0] == 21 && answers[1] == 43 && generation == 1);
  options.start_within_ns = 1;
  FAILS(gantry_model_call(model, &input, 1, &output, 1, &options, &generation), GANTRY_DEADLINE_EXCEEDED, "");
  CHECK(generation == 0);
  options = (gantry_call_options){.struct_size = sizeof options, .size = 3};
  FAILS(gantry_model_call(model, &input, 1, &output, 1, &options, NULL), GANTRY_INVALID_ARGUMENT, "3");
  input.type = GANTRY_I32;
  FAILS(gantry_model_call(model, &input, 1, &output, 1, NULL, NULL), GANTRY_INVALID_ARGUMENT,
        "must be f32, not i32");
  gantry_ticket* ticket = NULL;
  input.type = 99;
  FAILS(gantry_model_submit(model, &input, 1, &output, 1, NULL, &ticket), GANTRY_INVALID_ARGUMENT, "99");
  CHECK(ticket == NULL);

  publish_dot();
  input.type = GANTRY_F32;
  rows[0] = 5;
  OK(gantry_model_submit(model, &input, 1, &output, 1, NULL, &ticket));
  gantry_model_free(model);
  OK(gantry_ticket_wait(ticket));
  CHECK(answers[0] == 25 && gantry_ticket_model_generation(ticket) == 2);
  gantry_ticket_free(ticket);
  OK(gantry_unpublish(client, "dot"));
}

static void a_mapped_buffer_is_the_daemons_memory(void) {
  gantry_buffer* neighbour = new_buffer(4, 0);
  gantry_buffer* buffer = new_buffer(4, 0);
  void* data = NULL;
  int32_t gpu = -2, value = 0;
  gantry_error* error = gantry_map(client, buffer, &data, &gpu);
  if (transport == GANTRY_CONNECT_GRPC) {
    FAILS(error, GANTRY_FAILED_PRECONDITION, "shared memory");
  } else if (OK(error), strcmp(gantry_client_target(client), "host") == 0) {
    *(int32_t*)data = 42;
    OK(gantry_read(client, gantry_buffer_view(buffer), &value, sizeof value));
    CHECK(gpu == -1 && value == 42);
  } else {
    CHECK(gpu >= 0 && data != NULL);
  }
  gantry_buffer_free(buffer);
  gantry_buffer_free(neighbour);
}

static void a_kernel_can_opt_out_of_replay(void) {
  const gantry_kernel_spec spec = {.struct_size = sizeof spec,
                                   .flags = GANTRY_KERNEL_NO_REPLAY,
                                   .code = "__global__ void direct() {}",
                                   .entry = "direct"};
  gantry_kernel* kernel = NULL;
  OK(gantry_kernel_new(client, &spec, &kernel));
  CHECK(
      prints((const char*[]){"gantry", "explain", "direct", NULL},
             "direct: 0 misses\nwarning: it is defined with no_replay, so its batches are never replayed\n"));
  gantry_kernel_free(kernel);
}

static void a_client_can_name_its_gpu(void) {
  gantry_connect_options options = {.struct_size = sizeof options, .flags = transport, .gpu = 1};
  gantry_client* other = NULL;
  FAILS(gantry_connect(&options, &other), GANTRY_INVALID_ARGUMENT, "GANTRY_CONNECT_GPU");
  options.flags |= GANTRY_CONNECT_GPU;
  FAILS(gantry_connect(&options, &other), GANTRY_NOT_FOUND, "no GPU 1");
  options.gpu = 0;
  OK(gantry_connect(&options, &other));
  CHECK(gantry_client_gpu(other) == 0);
  CHECK(gantry_client_max_shared_bytes(other) >= 48 * 1024);
  gantry_client_free(other);
}

static void structs_of_older_and_newer_releases_are_taken(void) {
  struct {
    gantry_connect_options known;
    uint64_t later;
  } newer = {.known = {.struct_size = sizeof newer, .flags = transport}};
  gantry_client* other = NULL;
  OK(gantry_connect(&newer.known, &other));
  gantry_client_free(other);
  newer.later = 1;
  FAILS(gantry_connect(&newer.known, &other), GANTRY_UNIMPLEMENTED, "a field that Gantry");
  CHECK(other == NULL);

  gantry_connect_options older = {
      .struct_size = offsetof(gantry_connect_options, address), .flags = transport, .address = "not read"};
  OK(gantry_connect(&older, &other));
  gantry_client_free(other);
  older.flags = UINT64_C(1) << 40;
  FAILS(gantry_connect(&older, &other), GANTRY_UNIMPLEMENTED, "flags");
  older.struct_size = 0;
  FAILS(gantry_connect(&older, &other), GANTRY_INVALID_ARGUMENT, "sizeof(gantry_connect_options)");
}

static void handles_may_outlive_their_client(void) {
  gantry_buffer* buffer = new_buffer(4, GANTRY_BUFFER_HOST);
  gantry_client_free(client);
  client = NULL;
  CHECK(*(int32_t*)gantry_buffer_host_memory(buffer) == 0);
  gantry_buffer_free(buffer);
}

static void a_restart_loses_buffers_and_says_so(void) {
  gantry_buffer* buffer = new_buffer(4, 0);
  int32_t value = 0;
  stop_daemon();
  FAILS(gantry_read(client, gantry_buffer_view(buffer), &value, sizeof value), GANTRY_UNAVAILABLE, "");
  start_daemon();
  FAILS(gantry_read(client, gantry_buffer_view(buffer), &value, sizeof value), GANTRY_DATA_LOSS, "");
  CHECK(gantry_client_reconnections(client) == 1);
  gantry_buffer_free(buffer);
}

static gantry_ticket* submit_with(uint64_t flags) {
  gantry_ticket* ticket = NULL;
  OK(gantry_submit(client, batch, &(gantry_submit_options){sizeof(gantry_submit_options), flags, 0},
                   &ticket));
  gantry_batch_clear(batch);
  return ticket;
}

static void a_profile_has_each_item(void) {
  gantry_kernel* kernel = new_kernel("__global__ void k() {}", NULL, 0);
  gantry_buffer* buffer = new_buffer(8, 0);
  gantry_batch_fill(batch, gantry_buffer_view(buffer), "x", 1);
  gantry_batch_launch(batch, kernel, 1, 2, 3, 4, 5, 6, NULL, 0, NULL);
  gantry_ticket* ticket = submit_with(GANTRY_SUBMIT_PROFILE);
  CHECK(gantry_ticket_profile(ticket, 0) == NULL && *gantry_ticket_profile_table(ticket) == '\0');
  OK(gantry_ticket_wait(ticket));
  CHECK(strcmp(gantry_ticket_profile(ticket, 0)->name, "fill") == 0);
  const gantry_item_profile* launch = gantry_ticket_profile(ticket, 1);
  CHECK(launch->index == 1 && strcmp(launch->name, "k") == 0 && launch->grid[2] == 3 &&
        launch->block[0] == 4);
  CHECK(gantry_ticket_profile(ticket, 2) == NULL);
  CHECK(strstr(gantry_ticket_profile_table(ticket), "1x2x3  4x5x6") != NULL);
  gantry_ticket_free(ticket);
  gantry_buffer_free(buffer);
  gantry_kernel_free(kernel);
}

static void a_checked_client_learns_of_a_nan_unless_it_allows_them(void) {
  for (uint64_t allow = 0; allow <= GANTRY_CONNECT_ALLOW_NAN; allow += GANTRY_CONNECT_ALLOW_NAN) {
    gantry_client_free(client);
    OK(gantry_connect(&(gantry_connect_options){.struct_size = sizeof(gantry_connect_options),
                                                .flags = transport | GANTRY_CONNECT_CHECK | allow},
                      &client));
    gantry_kernel* kernel =
        new_kernel("__global__ void k(float* x) { printf(\"was %g\\n\", *x); *x = sqrtf(*x - 1); }",
                   (const char*[]){"ptr x"}, 1);
    gantry_buffer* buffer = new_buffer(4, 0);
    FAILS(gantry_label(client, buffer, "x", 99), GANTRY_INVALID_ARGUMENT, "99 is not an element type");
    OK(gantry_label(client, buffer, NULL, GANTRY_F32));
    OK(gantry_label(client, buffer, "logits", GANTRY_KEEP_TYPE));
    const gantry_arg arg = pointer(buffer);
    gantry_batch_launch(batch, kernel, 0, 1, 1, 1, 1, 1, &arg, 1, NULL);
    gantry_batch_launch(batch, kernel, 1, 1, 1, 1, 1, 1, &arg, 1, NULL);
    gantry_ticket* ticket = submit_with(GANTRY_SUBMIT_QUIET);
    gantry_error* error = gantry_ticket_wait(ticket);
    CHECK(allow ? error == NULL : strstr(gantry_error_message(error), "logits") != NULL);
    size_t size = 0;
    CHECK(strcmp(gantry_ticket_printed(ticket, &size), "was 0\n") == 0 && size == 6);
    CHECK(strstr(gantry_ticket_warning(ticket, 0), "grid") != NULL &&
          gantry_ticket_warning(ticket, 1) == NULL);
    gantry_error_free(error);
    gantry_ticket_free(ticket);
    gantry_buffer_free(buffer);
    gantry_kernel_free(kernel);
  }
}

static void a_saved_batch_runs_as_a_job(void) {
  char path[4096];
  snprintf(path, sizeof path, "%s/saved.json", getenv("GANTRY_RUNTIME_DIR"));
  gantry_buffer* buffer = new_buffer(8, 0);
  gantry_batch_fill(batch, gantry_buffer_view(buffer), "x", 1);
  OK(gantry_save_job(client, path, batch));
  CHECK(prints((const char*[]){"gantry", "run", path, NULL}, "{\"launches\": []}\n"));
  gantry_batch_launch(batch, NULL, 1, 1, 1, 1, 1, 1, NULL, 0, NULL);
  FAILS(gantry_save_job(client, path, batch), GANTRY_INVALID_ARGUMENT, "the kernel is NULL");
  gantry_buffer_free(buffer);
}

static void the_samples_in_the_docs_run(void) {
  CHECK(prints((const char*[]){"gantry-c-sample", NULL}, "2 4 6 8\n"));
  publish_dot();
  CHECK(prints((const char*[]){"gantry-c-model-sample", NULL}, "21 43\n"));
  OK(gantry_unpublish(client, "dot"));
}

static int32_t count_steps(void* steps, const char* stage, size_t done, size_t total) {
  CHECK(stage[0] != 0 && done <= total);
  return ++*(int*)steps == 0;
}

static void tuning_finds_the_fastest_candidate_that_agrees(void) {
  gantry_kernel* kernel = new_kernel(
      "__global__ void k(float* x, int ms, float add) {"
      "  for (int i = 0; i < ms; ++i) __nanosleep(1000000);"
      "  *x += add;"
      "}",
      (const char*[]){"ptr<f32> x", "i32 ms", "f32 add"}, 3);
  gantry_buffer* x = new_buffer(sizeof(float), 0);
  gantry_batch* candidates[3];
  for (int i = 0; i < 3; ++i) {
    const gantry_arg args[] = {
        pointer(x), {GANTRY_ARG_INT, {.i = i == 0 ? 30 : 0}}, {GANTRY_ARG_REAL, {.real = 1 + 0.1 * i * i}}};
    candidates[i] = gantry_batch_new();
    gantry_batch_launch(candidates[i], kernel, 1, 1, 1, 1, 1, 1, args, COUNT(args), NULL);
  }
  int steps = 0;
  gantry_tune_options options = {.struct_size = sizeof options,
                                 .flags = GANTRY_TUNE_REMEASURE,
                                 .tolerance = 0.1,
                                 .store_dir = getenv("GANTRY_RUNTIME_DIR"),
                                 .progress = count_steps,
                                 .context = &steps};
  gantry_tuning* tuning = NULL;
  for (uint64_t flags = 0; flags <= GANTRY_TUNING_FROM_STORE; ++flags, options.flags = 0) {
    OK(gantry_tune(client, candidates, 3, &options, &tuning));
    CHECK(gantry_tuning_best(tuning) == 1 && gantry_tuning_flags(tuning) == flags && steps > 0);
    CHECK(gantry_tuning_candidate(tuning, 1)->time_ns < gantry_tuning_candidate(tuning, 0)->time_ns);
    CHECK(gantry_tuning_candidate(tuning, 2)->code == GANTRY_DATA_LOSS);
    CHECK(strstr(gantry_tuning_candidate(tuning, 2)->message, "the tolerance is 0.1") != NULL);
    CHECK(gantry_tuning_candidate(tuning, 3) == NULL && gantry_tuning_warning(tuning, 0) == NULL);
    gantry_tuning_free(tuning);
  }
  steps = -1;
  options.flags = GANTRY_TUNE_EXACT;
  FAILS(gantry_tune(client, candidates, 3, &options, &tuning), GANTRY_CANCELLED, "stopped");
  CHECK(tuning == NULL);
  for (int i = 0; i < 3; ++i) gantry_batch_free(candidates[i]);
  gantry_buffer_free(x);
  gantry_kernel_free(kernel);
}

static void run_test(const char* name, void (*test)(void)) {
  printf("%s (%s)\n", name, transport == GANTRY_CONNECT_GRPC ? "grpc" : "shm");
  fflush(stdout);
  OK(gantry_connect(
      &(gantry_connect_options){.struct_size = sizeof(gantry_connect_options), .flags = transport}, &client));
  batch = gantry_batch_new();
  test();
  gantry_batch_free(batch);
  gantry_client_free(client);
}

#define RUN(test) run_test(#test, test)

int main(void) {
  start_daemon();
  RUN(the_samples_in_the_docs_run);
  RUN(a_restart_loses_buffers_and_says_so);
  for (transport = 0; transport <= GANTRY_CONNECT_GRPC; ++transport) {
    RUN(every_kind_of_argument_and_option_arrives);
    RUN(include_folders_variables_and_addresses_arrive);
    RUN(a_reload_that_fails_keeps_the_old_code);
    RUN(fills_copies_and_matmuls_reach_parts_of_buffers);
    RUN(an_event_loop_sees_a_batch_end);
    RUN(a_batch_sees_the_latest_generation);
    RUN(a_model_is_described_and_called);
    RUN(a_mapped_buffer_is_the_daemons_memory);
    RUN(a_kernel_can_opt_out_of_replay);
    RUN(a_client_can_name_its_gpu);
    RUN(tuning_finds_the_fastest_candidate_that_agrees);
    RUN(a_profile_has_each_item);
    RUN(a_checked_client_learns_of_a_nan_unless_it_allows_them);
    RUN(a_saved_batch_runs_as_a_job);
    RUN(structs_of_older_and_newer_releases_are_taken);
    RUN(handles_may_outlive_their_client);
  }
  stop_daemon();
  puts("Passed.");
  return 0;
}
