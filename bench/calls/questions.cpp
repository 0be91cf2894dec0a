#include "bench/calls/questions.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "common/errors.h"
#include "common/files.h"
#include "common/scalar.h"

namespace gantry::bench {

Status Questions::save(const example::Checker& checker, const std::filesystem::path& file) {
  std::string bytes;
  const auto add = [&](const auto& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  add(Form{sizeof(example::Position), example::kOutputs, sizeof(float), example::kOutputs});
  for (std::size_t i = 0; i < checker.pool().size(); ++i) {
    const example::Reference::Outputs& known = checker.expected()[i];
    add(example::kTolerance * std::sqrt(std::inner_product(known.begin(), known.end(), known.begin(), 0.0)));
    add(known);
    add(checker.pool()[i]);
  }
  return write_file(file, bytes);
}

Result<Questions> Questions::load(const std::filesystem::path& file, std::uint32_t seed) {
  Questions questions(seed);
  GANTRY_TRY(move_into(questions.known_, read_file(file)));
  questions.known_.copy(reinterpret_cast<char*>(&questions.form_), sizeof(Form));
  questions.known_.erase(0, sizeof(Form));
  if (questions.known_.empty() || questions.known_.size() % questions.form_.question_bytes() != 0)
    return invalid("{} is not a file of rows and their answers", file.string());
  return questions;
}

void Questions::deal(std::size_t rows) {
  dealt_.resize(rows);
  inputs_.resize(rows * form_.input_bytes);
  outputs_.assign(rows * form_.outputs * form_.output_width, std::byte{0xff});
  for (std::size_t row = 0; row < rows; ++row) {
    dealt_[row] = random_() % (known_.size() / form_.question_bytes()) * form_.question_bytes();
    std::memcpy(&inputs_[row * form_.input_bytes], &known_[dealt_[row] + form_.numbers_bytes()],
                form_.input_bytes);
  }
}

Status Questions::check() const {
  const ScalarType type = form_.output_width == sizeof(float) ? ScalarType::kF32 : ScalarType::kF16;
  const std::size_t step = form_.outputs / form_.checked;
  for (std::size_t row = 0; row < dealt_.size(); ++row) {
    const auto known = [&](std::size_t index) {
      double number = 0;
      std::memcpy(&number, &known_[dealt_[row] + index * sizeof number], sizeof number);
      return number;
    };
    double squared_error = 0;
    for (std::size_t i = 0; i < form_.checked; ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &outputs_[(row * form_.outputs + i * step) * form_.output_width],
                  form_.output_width);
      const double off = std::get<double>(decode(type, bits)) - known(1 + i);
      squared_error += off * off;
    }
    if (std::sqrt(squared_error) <= known(0)) continue;
    return error(Code::kDataLoss, "row {} of {} is {:.2e} from its known answer, and may be {:.2e}", row,
                 dealt_.size(), std::sqrt(squared_error), known(0));
  }
  return {};
}

}  // namespace gantry::bench
