// Opening a published model, and calling it.
#include "gantry/model.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bitset>

#include "client/src/access.h"
#include "client/src/client_state.h"
#include "client/src/internals.h"
#include "client/src/kernel_message.h"
#include "common/model/rules.h"
#include "common/text.h"

namespace gantry {
namespace detail {

// A model's inputs, or its outputs, and the checks of the rows that a caller gives for them.
class ModelSide {
 public:
  // `what` is "input" or "output".
  explicit ModelSide(std::string_view what) : what_(what) {}

  Status learn(const model::Tensors& described) {
    if (described.empty() || described.size() > model::kMaxTensors)
      return error(Code::kUnimplemented, "this library cannot call a model of {} {}s", described.size(),
                   what_);
    for (const v1::ModelTensor& each : described) {
      const auto type = parse_scalar_type(each.type());
      if (!type)
        return error(Code::kUnimplemented, "{} '{}' has a type that is newer than this library", what_,
                     each.name());
      tensors_.push_back({each.name(), *type, {each.shape().begin(), each.shape().end()}});
      if (each.has_min()) tensors_.back().range = {each.min(), each.max()};
      starts_.push_back(row_bytes() + model::row_bytes(each));
    }
    described_ = described;
    return {};
  }

  Status check_same(const model::Tensors& now) const { return model::check_same(what_, described_, now); }

  const std::vector<ModelTensor>& tensors() const { return tensors_; }
  // Gives the bytes of one row of all tensors, of one tensor, and of all tensors before one.
  std::size_t row_bytes() const { return starts_.back(); }
  std::size_t row_bytes(std::size_t index) const { return starts_[index + 1] - starts_[index]; }
  std::size_t row_bytes_before(std::size_t index) const { return starts_[index]; }

  // Gives the index of the tensor that the rows are for, after checking their type and that they are whole.
  // `seen` has the tensors that the call has named so far, and gains this one.
  template <typename Byte>
  Result<std::size_t> match(const ModelRows<Byte>& rows, std::bitset<model::kMaxTensors>& seen) const {
    const auto found = rows.name.empty() && tensors_.size() == 1
                           ? tensors_.begin()
                           : std::ranges::find(tensors_, rows.name, &ModelTensor::name);
    if (found == tensors_.end()) return unknown(rows.name);
    const std::size_t index = found - tensors_.begin();
    if (seen.test(index)) return invalid("{} '{}' is given twice", what_, found->name);
    seen.set(index);
    const bool holds_half = found->type == ScalarType::kF16 || found->type == ScalarType::kBf16;
    if (rows.type && *rows.type != found->type && !(holds_half && *rows.type == ScalarType::kU16))
      return invalid("{} must be {}, not {}", label(index), to_string(found->type), to_string(*rows.type));
    if (rows.bytes.size() % row_bytes(index) != 0) {
      const std::size_t unit = rows.type ? size_of(found->type) : 1;
      return invalid("{} is given {} {}, which is not whole rows of {}", label(index),
                     rows.bytes.size() / unit, rows.type ? "elements" : "bytes", row_bytes(index) / unit);
    }
    return index;
  }

  // Gives a text such as "input 'x' (f32 [2])".
  std::string label(std::size_t index) const {
    return fmt::format("{} '{}' ({})", what_, tensors_[index].name,
                       model::form_of(described_[static_cast<int>(index)]));
  }

 private:
  Status unknown(std::string_view name) const {
    std::vector<std::string_view> names;
    names.reserve(tensors_.size());
    for (const ModelTensor& tensor : tensors_) names.push_back(tensor.name);
    if (name.empty())
      return invalid("each {} needs its name, since there are several: '{}'", what_,
                     fmt::join(names, "', '"));
    return invalid("it has no {} '{}', only '{}'", what_, printable(shorten(name, 200)),
                   fmt::join(names, "', '"));
  }

  std::string_view what_;
  model::Tensors described_;
  std::vector<ModelTensor> tensors_;
  std::vector<std::size_t> starts_{0};
};

// What a Model owns. The daemon keeps nothing for it.
struct ModelState {
  Status open();
  // Opens the name again, in case its number has changed.
  Status reopen();
  Result<v1::ModelInfo> look_up();
  void adopt(const v1::ModelInfo& info) {
    epoch = client->model_epoch();
    number = info.number();
    generation = info.generation();
  }
  // Checks a call's rows, fills `sources` and `places`, and gives the number of rows.
  Result<std::size_t> arrange(std::span<const ModelInput> given, std::span<const ModelOutput> wanted);
  Ticket submit(std::span<const ModelInput> given, std::span<const ModelOutput> wanted,
                const CallOptions& options);
  Status about(const Status& status) const { return within(fmt::format("model '{}'", name), status); }

  std::shared_ptr<ClientState> client;
  std::string name;
  ModelSide inputs{"input"};
  ModelSide outputs{"output"};
  std::vector<std::uint32_t> sizes;
  // These are from when the name was last opened, at that ClientState::model_epoch().
  std::uint64_t epoch = 0;
  std::uint64_t number = 0;
  std::uint64_t generation = 0;
  // Room for the call that is being submitted.
  std::vector<std::span<const std::byte>> sources;
  std::vector<OutputPlace> places;
};

Result<v1::ModelInfo> ModelState::look_up() {
  v1::AttachRequest request;
  request.set_open_model(name);
  auto response = client->call(std::move(request));
  GANTRY_TRY(response);
  return std::move(*response->mutable_model());
}

Status ModelState::open() {
  const auto info = look_up();
  GANTRY_TRY(info);
  GANTRY_TRY(about(inputs.learn(info->inputs())));
  GANTRY_TRY(about(outputs.learn(info->outputs())));
  for (const v1::SizeTime& size : info->sizes()) sizes.push_back(size.rows());
  sources.resize(inputs.tensors().size());
  adopt(*info);
  return {};
}

Status ModelState::reopen() {
  const auto info = look_up();
  GANTRY_TRY(info);
  const std::string changed = fmt::format("model '{}' has changed since it was opened", name);
  GANTRY_TRY(within(changed, inputs.check_same(info->inputs())));
  GANTRY_TRY(within(changed, outputs.check_same(info->outputs())));
  adopt(*info);
  return {};
}

Result<std::size_t> ModelState::arrange(std::span<const ModelInput> given,
                                        std::span<const ModelOutput> wanted) {
  std::bitset<model::kMaxTensors> seen;
  for (const ModelInput& input : given) {
    const auto index = inputs.match(input, seen);
    GANTRY_TRY(index);
    sources[*index] = input.bytes;
  }
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (!seen.test(index)) return invalid("{} is missing", inputs.label(index));
  }

  const std::size_t rows = sources[0].size() / inputs.row_bytes(0);
  const auto check_rows = [&](const ModelSide& side, std::size_t index, std::size_t bytes) {
    if (bytes == rows * side.row_bytes(index)) return Status();
    return invalid("the number of rows is {} for {}, but {} for {}", bytes / side.row_bytes(index),
                   side.label(index), rows, inputs.label(0));
  };
  for (std::size_t index = 1; index < sources.size(); ++index)
    GANTRY_TRY(check_rows(inputs, index, sources[index].size()));
  seen.reset();
  places.clear();
  for (const ModelOutput& output : wanted) {
    const auto index = outputs.match(output, seen);
    GANTRY_TRY(index);
    GANTRY_TRY(check_rows(outputs, *index, output.bytes.size()));
    places.push_back({rows * outputs.row_bytes_before(*index), output.bytes});
  }
  GANTRY_TRY(wire::check_call_size(rows * inputs.row_bytes(), rows * outputs.row_bytes()));
  return rows;
}

Ticket ModelState::submit(std::span<const ModelInput> given, std::span<const ModelOutput> wanted,
                          const CallOptions& options) {
  // The connection comes first, since a number from an earlier daemon may name another model in this one.
  Status ready = client->ready_to_submit();
  if (ready.ok() && epoch != client->model_epoch()) ready = reopen();
  if (!ready.ok()) return Access::ticket(client, ready);
  const auto rows = arrange(given, wanted);
  if (!rows.ok()) return Access::ticket(client, about(rows.status()));
  if (*rows == 0) return Access::answered_ticket(generation);
  return Access::ticket(client, client->submit_call({.model = number,
                                                     .rows = static_cast<std::uint32_t>(*rows),
                                                     .size = options.size,
                                                     .inputs = sources,
                                                     .output_bytes = *rows * outputs.row_bytes(),
                                                     .deadline = options.deadline},
                                                    places));
}

}  // namespace detail

namespace {

const detail::ModelState& or_empty(const std::unique_ptr<detail::ModelState>& state) {
  static const detail::ModelState kEmpty;
  return state ? *state : kEmpty;
}

}  // namespace

Result<Model> Client::model(std::string_view name) {
  auto state = std::make_unique<detail::ModelState>();
  state->client = state_;
  state->name = name;
  if (!is_utf8(state->name)) return invalid("a model's name must be UTF-8");
  GANTRY_TRY(state->open());
  Model opened;
  detail::Access::state(opened) = std::move(state);
  return opened;
}

Model::Model() = default;
Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

const std::string& Model::name() const { return or_empty(state_).name; }
const std::vector<ModelTensor>& Model::inputs() const { return or_empty(state_).inputs.tensors(); }
const std::vector<ModelTensor>& Model::outputs() const { return or_empty(state_).outputs.tensors(); }
const std::vector<std::uint32_t>& Model::sizes() const { return or_empty(state_).sizes; }

Ticket Model::submit(std::span<const ModelInput> inputs, std::span<const ModelOutput> outputs,
                     const CallOptions& options) {
  if (state_) return state_->submit(inputs, outputs, options);
  return detail::Access::ticket({}, invalid("the model was never opened, or has been moved from"));
}

Status Model::call(std::span<const ModelInput> inputs, std::span<const ModelOutput> outputs,
                   const CallOptions& options) {
  return detail::call_model(*this, inputs, outputs, options).wait();
}

Ticket detail::call_model(Model& model, std::span<const ModelInput> inputs,
                          std::span<const ModelOutput> outputs, const CallOptions& options) {
  Ticket ticket = model.submit(inputs, outputs, options);
  if (is_worth_calling_again(ticket.wait())) {
    ticket = model.submit(inputs, outputs, options);
    static_cast<void>(ticket.wait());
  }
  return ticket;
}

}  // namespace gantry
