// Requests whose answers a test takes later.
#pragma once

#include <future>
#include <vector>

#include "gantry/batcher.h"

namespace gantry::testing {

using IntBatcher = Batcher<int, int>;

inline std::future<Answer<int>> ask(IntBatcher& batcher, int input) {
  std::promise<Answer<int>> promise;
  auto answer = promise.get_future();
  batcher.submit(
      input, [promise = std::move(promise)](Answer<int> got) mutable { promise.set_value(std::move(got)); });
  return answer;
}

// Threads that each make their own requests, waiting in both ways. Gives how many answers `right` accepts.
template <typename Judge>
int ask_from_threads(IntBatcher& batcher, int threads, int each, Judge right) {
  const auto work = [&](int first) {
    int count = 0;
    for (int input = first; input < first + each; input += 2) {
      auto later = ask(batcher, input);
      count += right(input + 1, batcher.call(input + 1));
      count += right(input, later.get());
    }
    return count;
  };
  std::vector<std::future<int>> counts(threads);
  for (int i = 0; i < threads; ++i) counts[i] = std::async(std::launch::async, work, i * each);
  int sum = 0;
  for (auto& count : counts) sum += count.get();
  return sum;
}

}  // namespace gantry::testing
