#include "client/job/node.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/errors.h"
#include "common/json_text.h"
#include "common/text.h"

namespace gantry::job {
namespace {

// A key can be as long as the file, so messages show only its start.
constexpr std::size_t kShownKeyBytes = 200;

}  // namespace

void Node::fail(std::string_view cause) const {
  if (error_->ok()) *error_ = invalid("{}: {}", parent_ != nullptr ? path() : "top level", cause);
}

void Node::mismatch(std::string_view wanted) const {
  if (present()) fail(fmt::format("expected {}, found {}", wanted, describe()));
}

void Node::allow_keys(Keys keys) const {
  const auto* object = expect<Json::Object>("an object");
  if (object == nullptr) return;
  for (const auto& [key, value] : *object) {
    if (std::ranges::count(keys, key) > 0 || std::ranges::count(also_allowed_, key) > 0) continue;
    std::vector all(keys);
    all.insert(all.end(), also_allowed_.begin(), also_allowed_.end());
    return fail(fmt::format("unknown key {}; the keys here are {}", quote(shorten(key, kShownKeyBytes)),
                            fmt::join(all, ", ")));
  }
}

std::string_view Node::one_of(Keys keys) const {
  const auto* object = expect<Json::Object>("an object");
  if (object == nullptr) return {};
  std::vector<std::string_view> found;
  std::ranges::copy_if(keys, std::back_inserter(found), [&](auto key) { return optional(key).present(); });
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    std::vector<std::string> others;
    for (const auto& [key, value] : *object) others.push_back(quote(shorten(key, kShownKeyBytes)));
    fail(fmt::format("needs one of the keys {}; it has {}", fmt::join(keys, ", "),
                     others.empty() ? "none" : fmt::format("{}", fmt::join(others, ", "))));
  } else {
    fail(fmt::format("has both {} and {}; give only one", found[0], found[1]));
  }
  return {};
}

Node Node::optional(std::string_view key) const {
  if (const auto* object = get_if<Json::Object>()) {
    for (const auto& [name, value] : *object) {
      if (name == key) return {*this, &value, name};
    }
  }
  return {*this, nullptr, key};
}

Node Node::required(std::string_view key) const {
  const Node member = optional(key);
  if (!member.present()) fail(fmt::format("the key {} is missing", quote(key)));
  return member;
}

bool Node::boolean() const {
  if (const bool* value = if_boolean()) return *value;
  mismatch("true or false");
  return false;
}

std::string Node::string() const {
  const auto* text = expect<std::string>("a string");
  return text != nullptr ? *text : std::string();
}

Literal Node::number() const {
  if (const auto* literal = get_if<Literal>(); literal != nullptr && if_boolean() == nullptr) return *literal;
  mismatch("a number");
  return {};
}

Literal Node::scalar() const {
  if (const auto* literal = get_if<Literal>()) return *literal;
  if (const auto* text = get_if<std::string>()) {
    if (const auto value = parse_non_finite(*text)) return *value;
  }
  mismatch(R"(a number, true, false, "inf", "-inf" or "nan")");
  return {};
}

const bool* Node::if_boolean() const { return std::get_if<bool>(std::get_if<Number>(get_if<Literal>())); }

std::string Node::describe() const {
  constexpr std::size_t kLongestShown = 40;
  if (const auto* text = get_if<std::string>()) {
    return text->size() <= kLongestShown ? "the string " + quote(*text) : "a string";
  }
  if (const bool* value = if_boolean()) return *value ? "true" : "false";
  if (get_if<Literal>() != nullptr) return "a number";
  if (get_if<Json::Array>() != nullptr) return "a list";
  return get_if<Json::Object>() != nullptr ? "an object" : "null";
}

std::string Node::path() const {
  if (parent_ == nullptr) return {};
  const std::string above = parent_->path();
  if (const auto* index = std::get_if<std::size_t>(&place_)) return fmt::format("{}[{}]", above, *index);
  return fmt::format("{}{}{}", above, above.empty() ? "" : ".",
                     shorten(std::get<std::string_view>(place_), kShownKeyBytes));
}

}  // namespace gantry::job
