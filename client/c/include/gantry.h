// Gantry's C API, for C99 and for any language that can call C. Link with -lgantry. See
// docs/other-languages.md.
//
// Errors. A function that returns gantry_error* gives NULL on success. The caller frees any other.
// Threads. One thread at a time uses a client and its kernels, buffers, models and tickets, freeing included.
// Lifetimes. Handles are freed in any order, and freeing NULL does nothing. No call keeps a pointer to a
// caller's struct, string or array, except gantry_model_submit() to outputs. A NULL string is an empty one.
// Growth. A struct that starts with `struct_size` may gain fields at its end: set that to its sizeof, and
// zero every field that you do not use. The other structs never change.
//
// This doubles four floats in `x`, with the checks for errors left out:
//
//   gantry_batch* batch = gantry_batch_new();
//   gantry_arg args[] = {{GANTRY_ARG_POINTER, {.pointer = gantry_buffer_view(x)}},
//                        {GANTRY_ARG_REAL, {.real = 2}}};
//   gantry_batch_launch(batch, scale, 1, 1, 1, 4, 1, 1, args, 2, NULL);
//   gantry_ticket* ticket;
//   gantry_error* error = gantry_submit(client, batch, NULL, &ticket);
//   if (!error) error = gantry_ticket_wait(ticket);
//   gantry_ticket_free(ticket);
//   gantry_batch_free(batch);
#ifndef GANTRY_H
#define GANTRY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gantry_error gantry_error;
typedef struct gantry_client gantry_client;
typedef struct gantry_kernel gantry_kernel;
typedef struct gantry_buffer gantry_buffer;
typedef struct gantry_published gantry_published;
typedef struct gantry_model gantry_model;
typedef struct gantry_batch gantry_batch;
typedef struct gantry_ticket gantry_ticket;
typedef struct gantry_tuning gantry_tuning;

// Gives the library's release, such as "0.2.0".
const char* gantry_version(void);

// Errors

// The numbers are gRPC's.
enum {
  GANTRY_OK = 0,
  GANTRY_CANCELLED = 1,
  GANTRY_UNKNOWN = 2,
  GANTRY_INVALID_ARGUMENT = 3,
  GANTRY_DEADLINE_EXCEEDED = 4,
  GANTRY_NOT_FOUND = 5,
  GANTRY_ALREADY_EXISTS = 6,
  GANTRY_PERMISSION_DENIED = 7,
  GANTRY_RESOURCE_EXHAUSTED = 8,
  GANTRY_FAILED_PRECONDITION = 9,
  GANTRY_ABORTED = 10,
  GANTRY_OUT_OF_RANGE = 11,
  GANTRY_UNIMPLEMENTED = 12,
  GANTRY_INTERNAL = 13,
  GANTRY_UNAVAILABLE = 14,
  GANTRY_DATA_LOSS = 15,
  GANTRY_UNAUTHENTICATED = 16
};

// For NULL these give GANTRY_OK and "". The message lasts as long as the error.
int32_t gantry_error_code(const gantry_error* error);
const char* gantry_error_message(const gantry_error* error);
void gantry_error_free(gantry_error* error);

// Clients

enum {
  GANTRY_CONNECT_GRPC = 1,      // Use gRPC, not shared memory. An address implies it.
  GANTRY_CONNECT_FALLBACK = 2,  // On a miss, run a more general variant while the exact one compiles.
  // Ask for a worker that no other client shares.
  GANTRY_CONNECT_OWN_DOMAIN = 4,
  // Have this client's batches served before other clients'.
  GANTRY_CONNECT_HIGH_PRIORITY = 8,
  // Stay disconnected after the daemon is lost.
  GANTRY_CONNECT_NO_RECONNECT = 16,
  GANTRY_CONNECT_NO_SPIN = 32,  // Waits sleep at once.
  GANTRY_CONNECT_GPU = 64,      // Run on the device in `gpu`, not the least loaded.
  // Fail a batch at the first item that writes outside a buffer or makes a new NaN; see docs/debugging.md.
  GANTRY_CONNECT_CHECK = 128,
  GANTRY_CONNECT_ALLOW_NAN = 256  // For a checked client, a new NaN is no error.
};

// Zero or NULL chooses a field's default. ConnectOptions in gantry/client.h describes the fields.
typedef struct gantry_connect_options {
  size_t struct_size;
  uint64_t flags;
  const char* runtime_dir;
  const char* address;  // "HOST:PORT" or "unix:PATH".
  // The paths of PEM files, for mutual TLS.
  const char* tls_certificate;
  const char* tls_key;
  const char* tls_ca;
  uint32_t spin_us;
  uint32_t batch_time_limit_ms;
  uint64_t gpu;  // A device, as `gantry status` numbers them.
} gantry_connect_options;

// Connects to a daemon. `options` may be NULL. Like every call that makes a handle, it sets the handle to
// NULL if it fails.
gantry_error* gantry_connect(const gantry_connect_options* options, gantry_client** client);
// Ends the connection. The client's other handles then only give errors, and must still be freed.
void gantry_client_free(gantry_client* client);
// Gives what kernels are compiled for: "sm_90", or "host". The text lasts until the client's next call.
const char* gantry_client_target(const gantry_client* client);
// Gives the number of the device that the client runs on.
uint32_t gantry_client_gpu(const gantry_client* client);
// Gives the most shared memory that a block can have on the client's device, or 0 if the daemon is too old to
// say.
uint32_t gantry_client_max_shared_bytes(const gantry_client* client);
// Gives a file descriptor for an event loop. After gantry_ticket_wait_for() has found a batch unfinished, it
// becomes readable when a batch ends or the daemon is gone. Do not read from it or close it.
int32_t gantry_client_descriptor(gantry_client* client);
// Gives how many times the client has connected again after losing the daemon.
uint64_t gantry_client_reconnections(const gantry_client* client);

// Kernels

enum {
  GANTRY_KERNEL_ORDERS_ITSELF = 1,
  GANTRY_KERNEL_KEEP_RESTRICT = 2,
  GANTRY_KERNEL_CAP_VARIANTS = 4,
  GANTRY_KERNEL_INSERT_WAIT = 8,
  GANTRY_KERNEL_NVCC = 16,
  GANTRY_KERNEL_NO_REPLAY = 32,
  // With neither this nor GANTRY_KERNEL_NVCC, the daemon chooses the compiler.
  GANTRY_KERNEL_NVRTC = 64
};

// A header that a kernel's code includes with quotes.
typedef struct gantry_header {
  const char* name;
  const char* text;
} gantry_header;

// The value of a __constant__ variable, in exactly as many bytes as the variable has.
typedef struct gantry_variable {
  const char* name;
  const void* data;
  size_t size;
} gantry_variable;

// KernelSpec in gantry/kernel.h describes the fields, and the GANTRY_KERNEL flags.
typedef struct gantry_kernel_spec {
  size_t struct_size;
  uint64_t flags;
  const char* code;    // CUDA C++, a compiled module or a bundle.
  size_t code_size;    // 0 if the code is a string.
  const char* source;  // A file's path, in place of `code`.
  const char* entry;
  const char* name;
  const char* const* params;  // "ptr<f32> x", "i32 n", "const i32 TILE".
  size_t param_count;
  const char* const* dynamic;
  size_t dynamic_count;
  const char* const* options;
  size_t option_count;
  const gantry_header* headers;
  size_t header_count;
  const char* const* include_dirs;
  size_t include_dir_count;
  const gantry_variable* variables;
  size_t variable_count;
} gantry_kernel_spec;

// Defines a kernel, and checks its declaration. The code is compiled when it is first launched.
gantry_error* gantry_kernel_new(gantry_client* client, const gantry_kernel_spec* spec,
                                gantry_kernel** kernel);
// Releases the kernel after the batches already submitted have run.
void gantry_kernel_free(gantry_kernel* kernel);
// Gives the kernel new code for later batches. If it does not compile, the old code stays.
gantry_error* gantry_reload(gantry_client* client, const gantry_kernel* kernel, const char* code,
                            size_t code_size);
// Does as gantry_reload() does, with a file and the headers that it includes.
gantry_error* gantry_reload_source(gantry_client* client, const gantry_kernel* kernel, const char* path);

// Buffers

// A range of bytes in a buffer. For a part, raise `offset` and lower `size`. The daemon checks the range.
typedef struct gantry_view {
  uint64_t handle;
  uint64_t offset;
  uint64_t size;
} gantry_view;

// This flag asks for memory that both the program and the device reach.
enum { GANTRY_BUFFER_HOST = 1 };

// Makes a buffer of `size` bytes, which holds zeros.
gantry_error* gantry_buffer_new(gantry_client* client, uint64_t size, uint64_t flags, gantry_buffer** buffer);
// Frees the buffer after the batches already submitted have run.
void gantry_buffer_free(gantry_buffer* buffer);
// Gives a view of the whole buffer.
gantry_view gantry_buffer_view(const gantry_buffer* buffer);
// Gives the program's access to a host buffer, and NULL for any other buffer.
void* gantry_buffer_host_memory(const gantry_buffer* buffer);
// These two copy to or from the start of the view. They wait for the batches already submitted.
gantry_error* gantry_write(gantry_client* client, gantry_view to, const void* data, size_t size);
gantry_error* gantry_read(gantry_client* client, gantry_view from, void* data, size_t size);
// Maps the buffer until it is freed: in the primary context of `cuda_device`, or for the CPU if that is -1.
gantry_error* gantry_map(gantry_client* client, gantry_buffer* buffer, void** data, int32_t* cuda_device);

// Tensors

enum {
  GANTRY_I8 = 0,
  GANTRY_I16 = 1,
  GANTRY_I32 = 2,
  GANTRY_I64 = 3,
  GANTRY_U8 = 4,
  GANTRY_U16 = 5,
  GANTRY_U32 = 6,
  GANTRY_U64 = 7,
  GANTRY_F16 = 8,
  GANTRY_BF16 = 9,
  GANTRY_F32 = 10,
  GANTRY_F64 = 11,
  GANTRY_BOOL = 12
};

enum { GANTRY_KEEP_TYPE = -1 };

// Names a buffer for errors and saved jobs, and says which of the types above it holds. A checked client
// looks for NaNs only in buffers that are labelled as floats. No name, or GANTRY_KEEP_TYPE, keeps the last.
gantry_error* gantry_label(gantry_client* client, const gantry_buffer* buffer, const char* name,
                           int32_t type);

// The argument for a tensor parameter. `type` is an element type, and `shape` has `rank` extents.
typedef struct gantry_tensor {
  gantry_view data;
  uint32_t type;
  uint32_t rank;
  const int64_t* shape;
  const int64_t* strides;  // In elements. NULL means row by row, with no gaps.
} gantry_tensor;

// Published buffers

// A tensor in the program's memory, row by row with no gaps.
typedef struct gantry_tensor_data {
  const char* name;
  uint32_t type;
  uint32_t rank;
  const int64_t* shape;
  const void* data;
  size_t size;  // In bytes.
} gantry_tensor_data;

// These two publish tensors under a name, for all clients of one identity, and set `generation` unless it is
// NULL. The file is .safetensors, .npy, the .index.json of a sharded checkpoint, or a model file.
gantry_error* gantry_publish_file(gantry_client* client, const char* name, const char* path,
                                  uint64_t* generation);
gantry_error* gantry_publish(gantry_client* client, const char* name, const gantry_tensor_data* tensors,
                             size_t count, uint64_t* generation);
// Frees the name. Clients that have it open keep its last generation.
gantry_error* gantry_unpublish(gantry_client* client, const char* name);
// Opens what has been published under the name, or gives GANTRY_NOT_FOUND.
gantry_error* gantry_published_open(gantry_client* client, const char* name, gantry_published** published);
void gantry_published_free(gantry_published* published);
// Gives the tensors' names in alphabetical order, and NULL for an index past the last. Names and shapes last
// as long as the handle.
const char* gantry_published_name(const gantry_published* published, size_t index);
// Describes a tensor, for use as an argument. No name means the only tensor.
gantry_error* gantry_published_tensor(gantry_published* published, const char* name, gantry_tensor* tensor);
// The safetensors name of a tensor's type, such as "F8_E4M3", if Gantry lacks that type, and otherwise "".
// Such a tensor is seen as GANTRY_U8, or complex numbers as pairs of GANTRY_F32. The text lasts as long as
// the handle.
gantry_error* gantry_published_stored_type(const gantry_published* published, const char* name,
                                           const char** stored_type);

// Batches. A mistake in building one is kept until it is cleared, and fails gantry_submit().

enum {
  GANTRY_ARG_INT = 1,
  GANTRY_ARG_UINT = 2,
  GANTRY_ARG_REAL = 3,
  GANTRY_ARG_BOOL = 4,  // In `u`.
  GANTRY_ARG_POINTER = 5,
  GANTRY_ARG_NULL = 6,
  GANTRY_ARG_BYTES = 7,
  GANTRY_ARG_TENSOR = 8,
  GANTRY_ARG_STRUCT = 9  // In `fields`.
};

// Makes the 8 bytes at `position` in a struct the address of the view's start.
typedef struct gantry_relocation {
  uint64_t position;
  gantry_view target;
} gantry_relocation;

// The argument for a bytesN parameter that holds pointers.
typedef struct gantry_struct {
  const void* data;
  size_t size;
  const gantry_relocation* pointers;
  size_t pointer_count;
} gantry_struct;

// The daemon converts a number to the declared type and checks its range.
typedef struct gantry_arg {
  uint64_t kind;
  union {
    int64_t i;
    uint64_t u;
    double real;
    gantry_view pointer;
    struct {
      const void* data;
      size_t size;
    } bytes;
    const gantry_tensor* tensor;
    const gantry_struct* fields;
  } as;
} gantry_arg;

enum { GANTRY_LAUNCH_PDL = 1, GANTRY_LAUNCH_COOPERATIVE = 2, GANTRY_LAUNCH_UNCHECKED_HINTS = 4 };

// Replaces the hint of an integer or pointer parameter with a power of two up to 256.
typedef struct gantry_hint {
  const char* param;
  uint64_t divisor;
} gantry_hint;

// Launch in gantry/batch.h describes the fields, and the GANTRY_LAUNCH flags.
typedef struct gantry_launch_options {
  size_t struct_size;
  uint64_t flags;
  uint32_t shared_bytes;
  uint32_t cluster[3];  // 0 means 1.
  const gantry_hint* hints;
  size_t hint_count;
} gantry_launch_options;

enum {
  GANTRY_MATRIX_TRANSPOSED = 1,
  GANTRY_MATRIX_SHARED = 2  // One input for all `count` products.
};

// A matrix that is stored row by row.
typedef struct gantry_matrix {
  gantry_view data;
  uint64_t flags;
  // The strides count elements, and 0 means no gap.
  uint64_t row_stride;
  uint64_t batch_stride;
} gantry_matrix;

enum { GANTRY_RELU = 1, GANTRY_GELU = 2 };

// out = activation(alpha * a x b + beta * out + bias)
typedef struct gantry_matmul {
  size_t struct_size;
  uint32_t type;  // GANTRY_F32, GANTRY_F16 or GANTRY_BF16.
  uint32_t activation;
  uint32_t m, n, k;
  uint32_t count;  // 0 means 1.
  gantry_matrix a, b, out;
  gantry_view bias;    // All zeros means none.
  const float* alpha;  // NULL means 1.
  const float* beta;   // NULL means 0.
} gantry_matmul;

// Makes an empty batch. One thread at a time uses it, and it does not keep its kernels and buffers alive.
gantry_batch* gantry_batch_new(void);
void gantry_batch_free(gantry_batch* batch);
// Removes every item and any mistake.
void gantry_batch_clear(gantry_batch* batch);
// Adds a launch, with one argument for each declared parameter. `options` may be NULL.
void gantry_batch_launch(gantry_batch* batch, const gantry_kernel* kernel, uint32_t grid_x, uint32_t grid_y,
                         uint32_t grid_z, uint32_t block_x, uint32_t block_y, uint32_t block_z,
                         const gantry_arg* args, size_t arg_count, const gantry_launch_options* options);
// Adds a copy of all of `from` to the start of `to`. The two may not overlap.
void gantry_batch_copy(gantry_batch* batch, gantry_view from, gantry_view to);
// Adds an item that repeats a pattern of 1, 2, 4 or 8 bytes over the view.
void gantry_batch_fill(gantry_batch* batch, gantry_view to, const void* pattern, size_t pattern_size);
// Adds an item that stores the targets' addresses at the start of `to`. A view of all zeros gives a null
// pointer. Batch::fill_addresses() in gantry/batch.h says how long they serve.
void gantry_batch_fill_addresses(gantry_batch* batch, gantry_view to, const gantry_view* targets,
                                 size_t count);
void gantry_batch_matmul(gantry_batch* batch, const gantry_matmul* product);

// Writes a job file that runs the batch, and beside it a folder with the batch's kernels and what its buffers
// hold once the batches so far are done. It does not run the batch.
gantry_error* gantry_save_job(gantry_client* client, const char* path, const gantry_batch* batch);

// Tickets

enum {
  // The batch runs again from its start if the worker dies under it.
  GANTRY_SUBMIT_SAFE_TO_RETRY = 1,
  // Each item is timed, for gantry_ticket_profile(). The items then do not overlap.
  GANTRY_SUBMIT_PROFILE = 2,
  // What a checked batch prints, and its warnings, go only to its ticket, and not to standard error too.
  GANTRY_SUBMIT_QUIET = 4
};

typedef struct gantry_submit_options {
  size_t struct_size;
  uint64_t flags;
  // The batch is dropped if it has not started within this time. 0 means no limit.
  uint64_t start_within_ns;
} gantry_submit_options;

// Queues the batch, which may then be changed or freed. `options` may be NULL.
gantry_error* gantry_submit(gantry_client* client, const gantry_batch* batch,
                            const gantry_submit_options* options, gantry_ticket** ticket);
// Compiles the batch and builds its graph, and runs nothing.
gantry_error* gantry_prepare(gantry_client* client, const gantry_batch* batch, gantry_ticket** ticket);
// Frees the ticket, and neither waits for its batch nor cancels it.
void gantry_ticket_free(gantry_ticket* ticket);
// Blocks until the batch has ended, and gives its error.
gantry_error* gantry_ticket_wait(gantry_ticket* ticket);
// Sets `ended` to 1 and gives the batch's error, or to 0 if the time has passed. A timeout of 0 polls.
gantry_error* gantry_ticket_wait_for(gantry_ticket* ticket, uint64_t timeout_ns, int32_t* ended);
// Gives the generation of a published buffer that the batch saw, or 0 until the batch has been seen to
// succeed.
uint64_t gantry_ticket_generation(const gantry_ticket* ticket, const gantry_published* published);

// One item of a profiled batch. ItemProfile in gantry/launch.h describes the fields.
typedef struct gantry_item_profile {
  const char* name;
  uint64_t start_ns;
  uint64_t time_ns;
  double share;
  double occupancy;
  uint32_t index;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes;
  uint32_t registers;
} gantry_item_profile;

// These four give nothing until the batch has been seen to end. What they give then lasts as long as the
// ticket.

// Gives the items of a batch that was submitted with GANTRY_SUBMIT_PROFILE, and NULL for an index past the
// last.
const gantry_item_profile* gantry_ticket_profile(gantry_ticket* ticket, size_t index);
// Gives those items as a table for people to read, or "" if there are none.
const char* gantry_ticket_profile_table(gantry_ticket* ticket);
// Gives what a checked batch's kernels printed, also if the batch failed. The text may hold zero bytes, so
// this sets `size` unless that is NULL.
const char* gantry_ticket_printed(const gantry_ticket* ticket, size_t* size);
// Gives the remarks on a checked batch, such as that a grid is empty, and NULL for an index past the last.
const char* gantry_ticket_warning(const gantry_ticket* ticket, size_t index);

// Tuning finds the fastest of several batches that do the same work; see docs/tuning.md.

enum {
  GANTRY_TUNE_REMEASURE = 1,  // Measure even if a result is stored.
  GANTRY_TUNE_EXACT = 2       // The tolerance is 0.
};

// Zero or NULL chooses a field's default. TuneOptions in gantry/tune.h describes the fields.
typedef struct gantry_tune_options {
  size_t struct_size;
  uint64_t flags;
  double tolerance;
  const gantry_view* outputs;
  size_t output_count;
  const char* store_dir;
  uint32_t time_limit_ms;
  uint32_t patience_ms;
  // It is called with `context`, and a stage such as "compiling". Any result but 0 ends the tuning with
  // GANTRY_CANCELLED. It must not use the client.
  int32_t (*progress)(void* context, const char* stage, size_t done, size_t total);
  void* context;
} gantry_tune_options;

// What became of one candidate. One that was dropped has an error's code and message, and a time of 0.
typedef struct gantry_tuned_candidate {
  uint64_t time_ns;
  int32_t finalist;
  int32_t code;
  const char* message;
} gantry_tuned_candidate;

enum {
  GANTRY_TUNING_FROM_STORE = 1,  // Nothing was compiled or measured.
  GANTRY_TUNING_DISTURBED = 2    // Other clients kept the device busy, so the result is not stored.
};

// Tunes on copies of the buffers, and changes no batch. It fails if no candidate runs. `options` may be NULL.
gantry_error* gantry_tune(gantry_client* client, gantry_batch* const* candidates, size_t count,
                          const gantry_tune_options* options, gantry_tuning** tuning);
void gantry_tuning_free(gantry_tuning* tuning);
// Gives the index of the fastest candidate.
size_t gantry_tuning_best(const gantry_tuning* tuning);
uint64_t gantry_tuning_flags(const gantry_tuning* tuning);
// These two give NULL for an index past the last. What they give lasts as long as the handle.
const gantry_tuned_candidate* gantry_tuning_candidate(const gantry_tuning* tuning, size_t index);
const char* gantry_tuning_warning(const gantry_tuning* tuning, size_t index);

// Models. A model is a published function from rows to rows; see Model in gantry/model.h.

// One of a model's inputs or outputs. `shape` and `row_bytes` are those of one row.
typedef struct gantry_model_tensor {
  const char* name;
  uint32_t type;
  uint32_t rank;
  const int64_t* shape;
  size_t row_bytes;
  // The range of an integer input's elements. Without a range these are INT64_MIN and INT64_MAX.
  int64_t min;
  int64_t max;
} gantry_model_tensor;

// Whole rows of one input, with no gaps. No name means the model's only input.
typedef struct gantry_input {
  const char* name;
  uint64_t type;  // It must be the model's. GANTRY_U16 also stands for GANTRY_F16 and GANTRY_BF16.
  const void* data;
  size_t size;  // In bytes.
} gantry_input;

// The place for one output, of as many rows as the inputs have. The fields are as in gantry_input.
typedef struct gantry_output {
  const char* name;
  uint64_t type;
  void* data;
  size_t size;
} gantry_output;

typedef struct gantry_call_options {
  size_t struct_size;
  // The call fails if none of its rows has started within this time. 0 means no limit.
  uint64_t start_within_ns;
  // Runs the rows only in passes of this size, one of gantry_model_size(). 0 leaves the choice to the daemon.
  uint64_t size;
} gantry_call_options;

// Opens the model that is published under the name, or gives GANTRY_NOT_FOUND.
gantry_error* gantry_model_open(gantry_client* client, const char* name, gantry_model** model);
// Frees the handle. Its calls in flight go on.
void gantry_model_free(gantry_model* model);
// These two give NULL for an index past the last. A description lasts as long as the handle.
const gantry_model_tensor* gantry_model_input(const gantry_model* model, size_t index);
const gantry_model_tensor* gantry_model_output(const gantry_model* model, size_t index);
// Gives the numbers of rows that a pass can have, in rising order, and 0 for an index past the last.
uint32_t gantry_model_size(const gantry_model* model, size_t index);
// Calls the model and waits. Every input must be given, and outputs that are not wanted may be left out. It
// sets `generation` to the one that answered. `options` and `generation` may be NULL.
gantry_error* gantry_model_call(gantry_model* model, const gantry_input* inputs, size_t input_count,
                                const gantry_output* outputs, size_t output_count,
                                const gantry_call_options* options, uint64_t* generation);
// Queues a call, whose errors come through the ticket. The inputs are copied at once. The outputs' memory
// must last until the ticket has shown its outcome or is freed.
gantry_error* gantry_model_submit(gantry_model* model, const gantry_input* inputs, size_t input_count,
                                  const gantry_output* outputs, size_t output_count,
                                  const gantry_call_options* options, gantry_ticket** ticket);
// Gives the generation of the model that answered a call, or 0 until the call has been seen to succeed.
uint64_t gantry_ticket_model_generation(const gantry_ticket* ticket);

#ifdef __cplusplus
}
#endif

#endif
