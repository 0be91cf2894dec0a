#include "server/worker/models/staging.h"

#include <cmath>
#include <cstring>

#include "common/errors.h"
#include "common/scalar.h"

namespace gantry::worker {
namespace {

Number element_at(ScalarType type, const void* row, std::size_t index) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const std::byte*>(row) + index * size_of(type), size_of(type));
  return decode(type, bits);
}

bool is_close(const Number& got, const Number& wanted, double tolerance) {
  if (got == wanted || !std::holds_alternative<double>(wanted)) return got == wanted;
  const double a = std::get<double>(got);
  const double b = std::get<double>(wanted);
  return std::isfinite(b) ? std::abs(a - b) <= tolerance * (1 + std::abs(b)) : std::isnan(a) && std::isnan(b);
}

}  // namespace

std::uint32_t rows_in_a_step(const v1::Model& model) {
  constexpr std::uint64_t kBytesInAStep = 256 << 10;  // These take some tens of microseconds.
  const std::uint64_t bytes = std::max(model::row_bytes(model.inputs()), model::row_bytes(model.outputs()));
  return std::max<std::uint64_t>(kBytesInAStep / bytes, 1);
}

Staging::Staging(const v1::Model& model, const protocol::ModelLayout& layout, std::byte* memory)
    : tolerance_(model.tolerance()), holds_sample_(model.sizes().rbegin()->rows()) {
  const auto column = [&](const v1::ModelTensor& tensor, std::uint64_t offset, std::string sample) {
    return Column{tensor.name(),   model::type_of(tensor), model::row_bytes(tensor),
                  memory + offset, std::move(sample),      model::RangeCheck(tensor)};
  };
  for (const v1::ModelTensor& input : model.inputs())
    inputs_.push_back(column(input, layout.inputs[inputs_.size()], model::sample_row(input)));
  for (const v1::ModelTensor& output : model.outputs())
    outputs_.push_back(column(output, layout.outputs[outputs_.size()], output.sample()));
  put_sample(0, holds_sample_.size());
}

void Staging::put_sample(std::uint32_t first, std::uint32_t end) {
  for (std::uint32_t row = first; row < end; ++row) {
    if (holds_sample_[row]) continue;
    holds_sample_[row] = true;
    for (const Column& input : inputs_)
      std::memcpy(input.rows + row * input.row_bytes, input.sample.data(), input.row_bytes);
  }
}

Status Staging::gather(const Piece& piece) {
  std::fill_n(holds_sample_.begin() + piece.place, piece.rows, false);
  const std::byte* from = piece.call->room;
  for (const Column& input : inputs_) {
    const std::span to(input.rows + piece.place * input.row_bytes, piece.rows * input.row_bytes);
    std::memcpy(to.data(), from + piece.first_row * input.row_bytes, to.size());
    from += piece.call->item.rows * input.row_bytes;
    if (Status status = input.range.check(to, piece.first_row); !status.ok()) {
      put_sample(piece.place, piece.place + piece.rows);
      return status;
    }
  }
  return {};
}

void Staging::scatter(const Piece& piece, std::uint64_t generation) const {
  const wire::CallItem& item = piece.call->item;
  std::memcpy(piece.call->room + item.answer_offset(), &generation, sizeof generation);
  std::byte* to = piece.call->room + item.outputs_offset();
  for (const Column& output : outputs_) {
    std::memcpy(to + piece.first_row * output.row_bytes, output.rows + piece.place * output.row_bytes,
                piece.rows * output.row_bytes);
    to += item.rows * output.row_bytes;
  }
}

void Staging::watch_outputs(std::uint32_t rows, OutputWatch& watch) const {
  for (const Column& output : outputs_) watch.add({output.rows, rows * output.row_bytes});
}

Status Staging::check_answer(std::uint32_t first, std::uint32_t end) const {
  for (const Column& output : outputs_) {
    for (std::uint32_t row = first; row < end && !output.sample.empty(); ++row) {
      if (row == 0 || std::memcmp(output.rows + row * output.row_bytes, output.rows, output.row_bytes) != 0)
        GANTRY_TRY(check_row(output, row));
    }
  }
  return {};
}

bool Staging::restore_sample(std::uint32_t rows) {
  bool changed = false;
  for (const Column& input : inputs_) {
    for (std::uint32_t row = 0; row < rows; ++row)
      changed |= std::memcmp(input.rows + row * input.row_bytes, input.sample.data(), input.row_bytes) != 0;
  }
  if (changed) forget_sample(rows);
  put_sample(0, rows);
  return changed;
}

Status Staging::check_row(const Column& output, std::uint32_t row) const {
  for (std::size_t i = 0; i < output.row_bytes / size_of(output.type); ++i) {
    const Number got = element_at(output.type, output.rows + row * output.row_bytes, i);
    const Number wanted = element_at(output.type, output.sample.data(), i);
    if (is_close(got, wanted, tolerance_)) continue;
    return error(Code::kFailedPrecondition,
                 "the sample's answer is wrong: output '{}', row {}, element {} is {}, not {}", output.name,
                 row, i, format_number(got), format_number(wanted));
  }
  return {};
}

}  // namespace gantry::worker
