// A client: a connection to the daemon, with the kernels and buffers that it has made there.
//
//   gantry::Result<gantry::Client> gpu = gantry::connect({.high_priority = true});
//   if (!gpu.ok()) return gpu.status();
//   auto x = gpu->buffer<float>(3).value();
//   gantry::Status written = gpu->write(x, std::array{1.0f, 2.0f, 3.0f});
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>

#include "gantry/batch.h"
#include "gantry/buffer.h"
#include "gantry/kernel.h"
#include "gantry/mapped.h"
#include "gantry/model.h"
#include "gantry/model_spec.h"
#include "gantry/published.h"
#include "gantry/status.h"
#include "gantry/ticket.h"

namespace gantry {

// How batches reach the daemon.
enum class Transport {
  kAuto,  // Shared memory, unless an address is given.
  kSharedMemory,
  kGrpc,
};

// What a launch does when its variant has not been compiled yet.
enum class OnMiss {
  kWait,      // Wait for the exact variant, so that results are reproducible.
  kFallback,  // Run on the most specialized loaded variant that holds, while the exact one compiles.
};

// Paths of PEM files, for mutual TLS.
struct TlsFiles {
  std::string certificate{};  // Its common name is the client's identity.
  std::string key{};
  std::string ca{};  // The authority that signed the daemon's certificate.
};

struct ConnectOptions {
  // Where the daemon's sockets are. Defaults to $GANTRY_RUNTIME_DIR, then to the user's own daemon if one
  // answers, then to the system's in /run/gantry.
  std::string runtime_dir{};
  // "HOST:PORT" or "unix:PATH", for gRPC, in place of the socket in the runtime directory.
  std::string address{};
  Transport transport = Transport::kAuto;
  OnMiss on_miss = OnMiss::kWait;
  // How long a wait spins before it sleeps. By default that follows the CPUs, the number of busy clients and
  // the length of this client's work, up to 2 ms.
  std::optional<std::chrono::microseconds> spin{};
  // Asks for a worker that no other client shares: safe from their faults, but slower beside them.
  bool own_domain = false;
  // Shortens the daemon's time limit for this client's batches. 0 keeps it.
  std::chrono::milliseconds batch_time_limit{};
  // The files for a TCP address. Without them the address must be on loopback.
  TlsFiles tls{};
  // A daemon on TCP that is silent this long is pinged, and is lost if it stays silent as long again.
  std::chrono::milliseconds keepalive{10'000};
  // The client's batches are served before other clients', on a high-priority stream. Running blocks are not
  // stopped.
  bool high_priority = false;
  // After the daemon is lost, each call tries to connect again. Kernels then work as before, and a published
  // buffer once it has been published again. Any other buffer from before gives DATA_LOSS.
  bool reconnect = true;
  // Which of the daemon's devices to run on, as `gantry status` numbers them. Defaults to the least loaded.
  std::optional<std::uint32_t> gpu{};
  // Runs each item alone, in a domain of the client's own, and fails a batch at the first item that writes
  // outside a buffer or makes a new NaN. GANTRY_CHECK=1 in the environment sets it too. See
  // docs/debugging.md.
  bool check = false;
  // For a checked client, a new NaN is no error. GANTRY_CHECK=allow-nan sets this and `check`.
  bool allow_nan = false;
};

// The device that a client's batches run on.
struct DeviceInfo {
  std::string kind{};  // "cuda" or "host".
  std::string name{};
  std::string target{};  // What kernels are compiled for: "sm_90", or "host".
  // Whether a launch can overlap the one before it; see LaunchAttributes::pdl.
  bool pdl = false;
  std::uint32_t index = 0;  // As in ConnectOptions::gpu.
  // The most shared memory that a block can have, static and dynamic together. 0 if the daemon is too old to
  // say.
  std::uint32_t max_shared_bytes = 0;
};

struct PublishOptions {
  // Whose clients get the name, such as "uid:1000" or "cert:NAME". Only an administrator may name another
  // identity than its own, which is the default.
  std::string identity{};
};

struct SubmitOptions {
  // Fills Ticket::report(), at some cost in time.
  bool report = false;
  // If the worker dies under this batch, run it again from its start. Only for a batch that gives the same
  // result after a partial run, such as one that writes none of its inputs.
  bool safe_to_retry = false;
  // A batch that has not started by then is dropped with DEADLINE_EXCEEDED. Batches that are submitted before
  // a ticket has shown the drop fail too, since they may need its output.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  // Fills BatchReport::profile. The batch runs once as usual, but waits for those before it, and its items
  // do not overlap.
  bool profile = false;
};

// The program owns a client, which connect() makes. Its batches run in the order in which they are submitted.
//
// One thread at a time uses a client and its kernels, buffers and tickets; destroying one of them is a use. A
// program that wants concurrency opens several clients. Destroying a client ends the connection, and handles
// that outlive it only give errors. A client that has been moved from may only be assigned to or destroyed.
class Client {
 public:
  Client(Client&& other) noexcept;
  Client& operator=(Client other) noexcept;
  ~Client();

  // The answer can change when the client connects again.
  const DeviceInfo& device() const;

  // Defines a kernel, and checks its declaration. The code is compiled when it is first launched or
  // specialized.
  Result<Kernel> kernel(const KernelSpec& spec);
  // Gives the kernel new code for later batches. If it does not compile, the old code stays. A kernel with
  // include folders has the code's headers read again.
  Status reload(const Kernel& kernel, std::string_view code);
  // Does as reload() does, with a file and its headers, which it reads as for KernelSpec::source.
  Status reload_source(const Kernel& kernel, const std::string& path);
  // Drops the kernel's variants from the daemon's cache, and says how many there were.
  Result<std::size_t> evict(const Kernel& kernel);

  // Makes a buffer of `count` zeroed elements in the device's memory.
  template <typename T>
  Result<Buffer<T>> buffer(std::size_t count) {
    return allocate<Buffer<T>>(detail::bytes_in<T>(count), false, detail::kElementOf<T>);
  }
  // Makes a buffer of `count` zeroed elements that the program can reach too.
  template <typename T>
  Result<HostBuffer<T>> host_buffer(std::size_t count) {
    return allocate<HostBuffer<T>>(detail::bytes_in<T>(count), true, detail::kElementOf<T>);
  }

  // Names a buffer for errors and saved jobs, and says what it holds if its C++ type does not: a checked
  // client looks for NaNs only in buffers of f16, bf16, f32 and f64. An empty name or type keeps the last.
  Status label(const UntypedBuffer& buffer, std::string_view name, std::optional<ScalarType> type = {});

  // write() and read() copy all of a contiguous range to or from the start of the view. They wait for the
  // batches already submitted, so they suit set-up; in a loop, put copies to and from a host buffer in the
  // batch.
  template <std::ranges::contiguous_range Range>
  Status write(BufferView to, const Range& values) {
    return write_bytes(to, std::as_bytes(std::span(values)));
  }
  template <std::ranges::contiguous_range Range>
  Status read(BufferView from, Range&& values) {
    return read_bytes(from, std::as_writable_bytes(std::span(values)));
  }

  // Maps a buffer into this process. It needs shared memory, and a device buffer needs the CUDA driver.
  Result<MappedBuffer> map(const UntypedBuffer& buffer);

  // Publishes a model file, a .safetensors or .npy file, the shards that a .index.json file lists, or tensors
  // in memory. Gives the new generation, counted from 1, which batches and calls that any client submits
  // after that use. Nothing changes if the name has other shapes, if a model fails its sample, or if a file
  // is written to meanwhile, which gives ABORTED.
  Result<std::uint64_t> publish(std::string_view name, const std::string& path);
  Result<std::uint64_t> publish(std::string_view name, const std::string& path,
                                const PublishOptions& options);
  Result<std::uint64_t> publish(std::string_view name, std::span<const TensorData> tensors);
  // Frees a published name. Clients that have weights open keep their last generation, and calls of a model
  // give NOT_FOUND.
  Status unpublish(std::string_view name);
  Status unpublish(std::string_view name, const PublishOptions& options);
  // Opens what a client of the same identity has published, or gives NOT_FOUND.
  Result<Published> open(std::string_view name);
  // Opens a model that is published for this client's identity, or gives NOT_FOUND.
  Result<Model> model(std::string_view name);
  // Writes a model file, with this client's kernels and what its buffers of weights hold now. A failure
  // leaves any file at that path as it was.
  Status save_model(const std::string& path, const ModelSpec& spec);
  // Writes a job file that runs the batch, with its kernels and what its buffers hold once the batches so far
  // are done. It does not run the batch. A failure leaves any file at that path as it was.
  Status save_job(const std::string& path, const Batch& batch);

  // Queues the batch, and blocks only while the queue is full. Any error comes through the ticket.
  Ticket submit(const Batch& batch, const SubmitOptions& options = {});
  // Resolves and compiles the batch's launches, and runs nothing. The ticket has a report.
  Ticket specialize(const Batch& batch);
  // Does as specialize() does, and also validates the batch and builds its graph, so that its first run is as
  // fast as any other. The daemon does so again by itself after a reload or a recovery.
  Ticket prepare(const Batch& batch);

  // Gives a file descriptor for an event loop. After a Ticket::poll() that gives nothing, it becomes readable
  // when a batch ends or the daemon is gone. Do not read from it or close it.
  int descriptor();

  // Gives how many times the client has connected again after losing the daemon.
  std::uint64_t reconnections() const;

 private:
  friend struct detail::Access;
  explicit Client(std::shared_ptr<detail::ClientState> state);

  template <typename Owner>
  Result<Owner> allocate(std::uint64_t size, bool host, std::optional<ScalarType> element) {
    Owner owner;
    if (Status status = create_buffer(owner, size, host, element); !status.ok()) return status;
    return owner;
  }
  Status create_buffer(UntypedBuffer& buffer, std::uint64_t size, bool host,
                       std::optional<ScalarType> element);
  Status write_bytes(BufferView to, std::span<const std::byte> bytes);
  Status read_bytes(BufferView from, std::span<std::byte> bytes);

  std::shared_ptr<detail::ClientState> state_;
};

// Connects to a daemon, or gives UNAVAILABLE if none answers. Any thread may call it.
Result<Client> connect(const ConnectOptions& options = {});

}  // namespace gantry
