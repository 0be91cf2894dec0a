// The input is a batch and its ring slot, as a hostile client would write them. A real lane takes it, and
// the fake device checks each operation. With --race, another thread flips the ring's bits meanwhile.
#include <random>
#include <thread>

#include "common/batch_writer.h"
#include "common/tensor_format.h"
#include "tests/fuzz/require.h"
#include "tests/property/rig.h"

extern "C" std::size_t LLVMFuzzerMutate(std::byte* data, std::size_t size, std::size_t max_size);

namespace gantry::testing {
namespace {

// It comes before the items. All zeros leave the slot as an honest client writes it.
struct SlotChange {
  std::uint32_t offset;
  std::uint32_t size;
  std::uint32_t flags;
  std::uint32_t fallback_client;
};

enum Handles : std::uint64_t { kKernel = 1, kLarge, kSmall, kEmpty, kFreed, kBundle };
constexpr std::array<launch::Extent, 3> kLive{{{1 << 20, 4096}, {2 << 20, 10}, {3 << 20, 0}}};

bool is_live(device::Address address, std::uint64_t size) {
  return std::ranges::any_of(kLive, [&](const launch::Extent& buffer) {
    return address >= buffer.address && size <= buffer.size && address - buffer.address <= buffer.size - size;
  });
}

// One variant, which takes a tensor with no overlap and then a literal.
std::shared_ptr<launch::Program> bundle_program() {
  module::BundleVariant variant{};
  variant.assumptions = {{module::Assumption::Kind::kDisjoint, 0}};
  variant.args = {{}, {.text = {}, .is_literal = true}};
  variant.literals = {7};
  variant.block = Dim3{64};
  const std::vector<std::string> params{"tensor<f32, 1> x"};
  return std::make_shared<launch::Program>("bundle", "bundle", Signature::parse(params).value(),
                                           std::vector{variant});
}

void check_bundle_launch(const device::Op& op) {
  require(op.params.size() == 4 && op.params[3] == 7 && op.geometry.block == Dim3{64},
          "a variant gets its facts");
  const auto [address, extent, stride] = std::tie(op.params[0], op.params[1], op.params[2]);
  require(extent <= 1 || (stride != 0 && (extent | stride) < 4096), "a tensor neither overlaps nor wraps");
  require(extent == 0 || is_live(address, 4 * ((extent - 1) * stride + 1)), "a tensor is in a live buffer");
}

void check_matmul(const device::MatmulCall& call) {
  const auto holds = [&](const device::MatmulCall::Matrix& matrix, std::uint32_t rows, std::uint32_t columns,
                         bool transposed) {
    if (transposed) std::swap(rows, columns);
    const long double elements =
        (call.count - 1.0L) * matrix.batch_stride + (rows - 1.0L) * matrix.row_stride + columns;
    return elements < 1e9 &&
           is_live(matrix.address, static_cast<std::uint64_t>(elements) * size_of(call.type));
  };
  require(std::min({call.m, call.n, call.k, call.count}) > 0, "a matmul is not empty");
  require(holds(call.a, call.m, call.k, call.a_transposed) &&
              holds(call.b, call.k, call.n, call.b_transposed) && holds(call.out, call.m, call.n, false) &&
              (call.bias == 0 || holds({call.bias}, 1, call.n, false)),
          "a matmul stays in live buffers");
}

void check(const device::Op& op) {
  if (op.kind == device::OpKind::kMatmul) return check_matmul(device::MatmulCall::of(op));
  if (op.kind == device::OpKind::kLaunch && op.param_offsets.size() == 2) return check_bundle_launch(op);
  if (op.kind == device::OpKind::kLaunch) {
    require(op.params.size() == 6, "a launch has its declared parameters");
    // A relocation that reached beyond its bytesN argument could spoil the last pointer.
    for (const std::uint64_t pointer : {op.params.front(), op.params.back()})
      require(pointer == 0 || is_live(pointer, 0), "a pointer is null or in a live buffer");
    const auto& [grid, block, shared_bytes] = op.geometry;
    require(device::volume(grid) > 0 && grid.y <= 65535 && grid.z <= 65535 && device::volume(block) > 0 &&
                device::volume(block) <= 1024 && shared_bytes <= device::Limits().shared_bytes,
            "a launch is within the device's limits");
    require(static_cast<const FakeModule*>(op.module)->code.starts_with("kernel"), "its module is loaded");
    return;
  }
  require(op.size > 0 && is_live(op.destination, op.size), "a write stays in a live buffer");
  if (op.kind == device::OpKind::kCopy) {
    require(is_live(op.source, op.size), "a read stays in a live buffer");
    require(std::max(op.source, op.destination) - std::min(op.source, op.destination) >= op.size,
            "a copy does not overlap itself");
  } else {
    require(std::has_single_bit(op.width) && op.width <= 8 && (op.destination | op.size) % op.width == 0,
            "a fill is aligned");
  }
}

std::vector<std::byte> honest_input() {
  using wire::ArgKind;
  wire::BatchWriter writer;
  writer.add_copy({kLarge, 8}, {kSmall, 2}, 8);
  require(writer.add_fill({kLarge, 16}, 64, std::array<std::byte, 4>{}).ok(), "the seed is valid");
  std::ranges::copy(std::array<wire::Place, 3>{{{kSmall, 10}, {}, {kEmpty, 0}}},
                    writer.add_addresses({kLarge, 4072}, 3).begin());
  for (const std::uint8_t flags : {0, +wire::kPdl}) {
    const std::size_t position = writer.add_launch(kKernel, flags == 0 ? 6 : 7);
    writer.launch(position).flags = flags;
    std::ranges::copy(std::array<wire::Argument, 6>{{{32, ArgKind::kPointer, 0, kLarge},
                                                     {48, ArgKind::kSigned, 3, 0},
                                                     {0, ArgKind::kReal, 0, 0},
                                                     {12, ArgKind::kBytes, 0, 0},
                                                     {1, ArgKind::kUnsigned, 0, 0},
                                                     {10, ArgKind::kPointer, 0, kSmall}}},
                      writer.args(position));
    if (flags != 0) writer.set_arg(position, 6, 3, ArgKind::kRelocation, kLarge);
    writer.add_data(position, std::array<std::byte, 12>{});
  }
  std::ranges::copy(
      std::array<wire::Argument, 3>{{{16, ArgKind::kPointer, 0, kLarge},
                                     {4, ArgKind::kSigned, 0, wire::tensor_tag(ScalarType::kF32, 1)},
                                     {3, ArgKind::kSigned, 0, 0}}},
      writer.args(writer.add_launch(kBundle, 3)));
  writer.add_matmul({.type = 1,
                     .has_bias = 1,
                     .count = 2,
                     .m = 3,
                     .n = 5,
                     .k = 4,
                     .a = {{kLarge, 0}, 64, wire::kTransposed},
                     .b = {{kLarge, 64}, 64, wire::kHasRowStride | wire::kHasBatchStride, 6, 0},
                     .out = {{kLarge, 4036}, 60},
                     .bias = {kSmall, 0},
                     .bias_size = 10});
  std::vector<std::byte> input(sizeof(SlotChange) + writer.bytes().size());
  std::ranges::copy(writer.bytes(), input.begin() + sizeof(SlotChange));
  return input;
}

class Target {
 public:
  explicit Target(bool race) {
    rig_.device.observer = check;
    for (Rig::Client* client : clients_) {
      client->add_kernel(
          kKernel, make_program("kernel", {"ptr x", "i32 n", "f16 a", "bytes12 s", "const u8 K", "ptr y"}));
      client->add_kernel(kBundle, bundle_program());
      for (std::size_t i = 0; i < kLive.size(); ++i)
        client->lane->scope().add_buffer(Handle(kLarge + i), kLive[i]);
      client->lane->scope().add_buffer(Handle(kFreed), {4 << 20, 4096}, 0);
    }
    if (race) racer_ = std::jthread([this](const std::stop_token& stop) { flip_bits(stop); });
  }

  void run(const SlotChange& change, std::span<const std::byte> items) {
    Rig::Client& client = *clients_[change.fallback_client % 2];
    client.submit(items);
    wire::Slot& slot = area(client).slots[client.ring.submitted() % wire::kSlots];
    slot.offset ^= change.offset;
    slot.size ^= change.size;
    slot.flags ^= change.flags;
    current_ = &slot;
    // A matmul waits for other threads. libFuzzer reports a batch that never ends.
    do {
      client.settle();
      while (!rig_.wanted.empty()) rig_.load(0, true);
      rig_.collect_mail();
      rig_.allow_stall();
    } while (client.ring.done() != client.ring.submitted());
    while (const auto reply = client.ring.next_reply())
      require(reply->number == client.ring.done(), "a reply is for its batch");
  }

 private:
  static wire::RequestArea& area(const Rig::Client& client) {
    return *client.request_area.as<wire::RequestArea>();
  }

  // Each bit goes back at once, so that a reader which looks twice can find first a good value and then a
  // bad.
  void flip_bits(const std::stop_token& stop) {
    for (std::minstd_rand random; !stop.stop_requested();) {
      auto* data = reinterpret_cast<std::uint32_t*>(area(*clients_[random() % 2]).data.data());
      const std::atomic_ref word(data[random() % 128]);
      wire::Slot& slot = *current_;
      std::atomic<std::uint32_t>& field = random() % 2 == 0 ? slot.offset : slot.size;
      const std::uint32_t bit = 1U << random() % 32;
      const bool in_slot = random() % 4 == 0;
      for (int flips = 0; flips < 64; ++flips) in_slot ? field.fetch_xor(bit) : word.fetch_xor(bit);
    }
  }

  Rig rig_{8, true};
  std::array<Rig::Client*, 2> clients_{&rig_.add_client(), &rig_.add_client({.fallback = true})};
  std::atomic<wire::Slot*> current_ = area(*clients_[0]).slots.data();
  std::jthread racer_;
};

std::optional<Target> target;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  target.emplace(std::count(*argv, *argv + *argc, std::string_view("--race")) != 0);
  return 0;
}

// Now and then it starts again from a valid batch, so it needs no corpus.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::byte* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  static const std::vector<std::byte> honest = honest_input();
  if ((size < sizeof(SlotChange) || seed % 16 == 0) && honest.size() <= max_size)
    size = std::ranges::copy(honest, data).out - data;
  return LLVMFuzzerMutate(data, size, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  if (size < sizeof(SlotChange) || size > wire::kMaxBatchBytes) return -1;
  SlotChange change{};
  std::memcpy(&change, data, sizeof change);
  // A batch that comes again takes shorter ways: its plan is reused, and its graph replayed.
  for (int repeat = 0; repeat < 3; ++repeat)
    target->run(change, std::span(data, size).subspan(sizeof change));
  return 0;
}

}  // namespace gantry::testing
