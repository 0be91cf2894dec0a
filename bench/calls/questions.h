// Rows whose answers are known beforehand, so that a caller can check every answer in about a microsecond.
// The benchmark writes them to a file, and each caller reads its own copy for its one thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "client/examples/checker.h"

namespace gantry::bench {

class Questions {
 public:
  // Writes the checker's pool of positions, with the reference's evaluations.
  static Status save(const example::Checker& checker, const std::filesystem::path& file);
  // Callers with different seeds ask in different orders.
  static Result<Questions> load(const std::filesystem::path& file, std::uint32_t seed);

  // Draws the rows of one call, and sets their answers to NaN.
  void deal(std::size_t rows);
  std::span<const std::byte> inputs() const { return inputs_; }
  std::span<std::byte> outputs() { return outputs_; }
  // These two view the same bytes, in questions that save() wrote.
  std::span<const example::Position> positions() const {
    return {reinterpret_cast<const example::Position*>(inputs_.data()), dealt_.size()};
  }
  std::span<example::Evaluation> evaluations() {
    return {reinterpret_cast<example::Evaluation*>(outputs_.data()), dealt_.size()};
  }
  // Gives DATA_LOSS unless each answer by itself is near enough to the known one.
  Status check() const;

 private:
  // The file starts with this. Each question then has, as doubles, the greatest distance of a right answer
  // and the checked numbers of its answer, and after those its input.
  struct Form {
    std::uint64_t input_bytes;
    std::uint64_t outputs;       // The numbers in an answer.
    std::uint64_t output_width;  // 2 for f16, or 4 for f32.
    std::uint64_t checked;       // How many of them are checked, at equal steps from the first.

    std::size_t numbers_bytes() const { return (1 + checked) * sizeof(double); }
    std::size_t question_bytes() const { return numbers_bytes() + input_bytes; }
  };

  explicit Questions(std::uint32_t seed) : random_(seed) {}

  std::mt19937 random_;
  Form form_{};
  std::string known_;
  std::vector<std::size_t> dealt_;  // For each row that was dealt, where its question starts in `known_`.
  std::vector<std::byte> inputs_;
  std::vector<std::byte> outputs_;
};

}  // namespace gantry::bench
