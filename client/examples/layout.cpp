#include <cmath>
#include <functional>
#include <numeric>

#include "client/examples/weights.h"

namespace gantry::example {
namespace {

Layout make_layout() {
  Layout layout;
  const auto tensor = [&](std::string name, Shape shape, float mean, float deviation) {
    const Tensor placed{layout.size,
                        std::reduce(shape.begin(), shape.end(), std::size_t{1}, std::multiplies())};
    layout.size += (placed.count + kPack - 1) / kPack * kPack;
    layout.entries.push_back({std::move(name), std::move(shape), placed, mean, deviation});
    return placed;
  };
  const auto linear = [&](const std::string& prefix, std::uint64_t outputs, std::uint64_t inputs) {
    return Affine{tensor(prefix + "weight", {outputs, inputs}, 0, 1 / std::sqrt(static_cast<float>(inputs))),
                  tensor(prefix + "bias", {outputs}, 0, 0.1f)};
  };
  const auto norm = [&](const std::string& prefix) {
    return Affine{tensor(prefix + "weight", {kWidth}, 1, 0.1f), tensor(prefix + "bias", {kWidth}, 0, 0.1f)};
  };

  layout.pieces = tensor("pieces.weight", {kPieces, kWidth}, 0, 1);
  layout.places = tensor("places.weight", {kTokens, kWidth}, 0, 1);
  for (int i = 0; i < kLayers; ++i) {
    const std::string prefix = "layers." + std::to_string(i) + ".";
    layout.layers[i] = {.attention_norm = norm(prefix + "norm1."),
                        .query_key_value = linear(prefix + "self_attn.in_proj_", 3 * kWidth, kWidth),
                        .projection = linear(prefix + "self_attn.out_proj.", kWidth, kWidth),
                        .hidden_norm = norm(prefix + "norm2."),
                        .expand = linear(prefix + "linear1.", kHidden, kWidth),
                        .contract = linear(prefix + "linear2.", kWidth, kHidden)};
  }
  layout.last_norm = norm("norm.");
  layout.policy = linear("policy.", kColumns, kWidth);
  layout.value = linear("value.", 1, kWidth);
  return layout;
}

}  // namespace

const Layout& layout() {
  static const Layout kLayout = make_layout();
  return kLayout;
}

}  // namespace gantry::example
