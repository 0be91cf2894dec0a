#include "client/src/header_search.h"

#include <sys/stat.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <deque>
#include <set>

#include "client/src/directives.h"
#include "client/src/source_files.h"
#include "common/errors.h"
#include "common/kernel_source.h"
#include "common/text.h"

namespace gantry::detail {
namespace {

namespace fs = std::filesystem;

// If options[at] is one of these options, gives its value, and moves `at` to the last string that the option
// takes. The value may be joined to the name, or follow a space or '=', or be the next string.
std::optional<std::string> option_value(const std::vector<std::string>& options, std::size_t& at,
                                        std::initializer_list<std::string_view> names) {
  const std::string word = boost::trim_copy(options[at]);
  for (const std::string_view name : names) {
    if (!word.starts_with(name)) continue;
    const std::size_t start = name.size() + (word.substr(name.size()).starts_with('=') ? 1 : 0);
    std::string value = boost::trim_copy(word.substr(start));
    return value.empty() && at + 1 < options.size() ? options[++at] : value;
  }
  return std::nullopt;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// The compilers have their own C library and CUDA toolkit, which this machine's must not hide.
bool is_system_folder(const fs::path& folder) {
  std::error_code ignored;
  return fs::equivalent(folder, "/usr/include", ignored) ||
         (fs::exists(folder / "cuda_runtime_api.h", ignored) &&
          fs::exists(folder / "driver_types.h", ignored));
}

// Takes out each "." and "..", as if there were no links, and any final slash.
fs::path normal(const fs::path& path) {
  const fs::path result = path.lexically_normal();
  return result.has_filename() ? result : result.parent_path();
}

// One run of find_headers().
class Gatherer {
 public:
  Gatherer(std::string_view code, const HeaderSearch& search)
      : search_(search),
        home_(search.source_folder.empty() ? search.include_dirs.front() : search.source_folder),
        bytes_(code.size()),
        unread_{{home_, code}} {
    for (const std::string& macro : search.macros) macros_.define(macro);
    for (const auto& [name, text] : search.given) {
      const fs::path path = normal(home_ / name);
      names_.emplace(path.native(), true);
      unread_.emplace_back(path.parent_path(), text);
    }
  }

  Result<FoundHeaders> gather() && {
    for (const fs::path& folder : search_.include_dirs) found_.include_dirs.push_back(name_of(folder));
    // A header that is read late may define a macro that an earlier #include names.
    while (!unread_.empty()) {
      for (; !unread_.empty(); unread_.pop_front()) GANTRY_TRY(scan(unread_.front()));
      for (const auto& [folder, include] : computed_) {
        for (const std::string& name : macros_.header_names(include.operand))
          GANTRY_TRY(follow(folder, name, include.next));
      }
    }
    keep_passed_folders();
    const auto depth = std::ranges::distance(home_);
    fs::path last_names;
    std::for_each(std::next(home_.begin(), depth - named_levels_), home_.end(),
                  [&](const fs::path& name) { last_names /= name; });
    found_.source_dir = last_names;
    for (const std::string& path : shadows_) found_.absent_headers.push_back(name_of(path));
    return std::move(found_);
  }

 private:
  // A text, and the folder that holds it, as the file system knows that folder.
  using Text = std::pair<fs::path, std::string_view>;

  std::string name_of(const fs::path& path) const { return normal(path).lexically_relative(home_); }

  Status scan(const Text& text) {
    for (Include& include : read_directives(text.second, macros_)) {
      if (const std::string_view name = leading_header_name(include.operand); !name.empty()) {
        GANTRY_TRY(follow(text.first, name, include.next));
      } else {
        computed_.emplace_back(text.first, std::move(include));
      }
    }
    return {};
  }

  // `spelling` has the name's quotes or brackets. An #include_next takes every match, not only the first.
  Status follow(const fs::path& beside, std::string_view spelling, bool next) {
    const fs::path name = spelling.substr(1, spelling.size() - 2);
    if (name.is_absolute() || !name.has_filename()) return {};
    std::vector<const fs::path*> folders;
    if (spelling.starts_with('"')) folders.push_back(&beside);
    for (const fs::path& folder : search_.include_dirs) folders.push_back(&folder);
    if (spelling.starts_with('"')) folders.push_back(&home_);
    std::vector<std::string> missed;
    for (const fs::path* folder : folders) {
      const fs::path path = *folder / name;
      std::string key = normal(path);
      const auto exists = read_once(path, key);
      GANTRY_TRY(exists);
      if (!*exists) {
        missed.push_back(std::move(key));
        continue;
      }
      shadows_.insert(missed.begin(), missed.end());
      walk(normal(*folder), name.parent_path());
      if (!next) break;
    }
    return {};
  }

  // Says whether there is such a header, and reads it if it is new. `key` is its normal path.
  Result<bool> read_once(const fs::path& path, const std::string& key) {
    bool& exists = names_[key];
    struct stat file{};
    if (exists || stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return exists;
    exists = true;
    shadows_.erase(key);
    if (found_.headers.size() == kMaxHeaders) {
      return error(Code::kResourceExhausted,
                   "{}: the source includes more than {} headers, which is the limit", path.string(),
                   kMaxHeaders);
    }
    auto text = read_limited(path, kMaxSourceBytes - std::min(bytes_, kMaxSourceBytes),
                             "which is what the limit for a kernel's source and headers leaves");
    // It may be in a branch of an #if that is not taken.
    if (text.status().code() == Code::kPermissionDenied)
      text = std::string("#error the client may not read this header\n");
    GANTRY_TRY(text);
    // Links can give one file two names, and #pragma once must still hold.
    const auto [first, is_new] = first_names_.try_emplace({file.st_dev, file.st_ino}, key);
    if (!is_new && text->find("#pragma once") != std::string::npos) {
      const fs::path folder = fs::path(key).parent_path();
      text = fmt::format("#include \"{}\"\n", first->second.lexically_relative(folder).string());
    }
    bytes_ += text->size();
    unread_.emplace_back(path.parent_path(), found_.headers[name_of(key)] = std::move(*text));
    return true;
  }

  // Notes what the daemon needs in order to follow a path from this folder: the names of the folders around
  // the source that the path enters, and the other folders that it leaves.
  void walk(fs::path folder, const fs::path& path) {
    const auto levels_above_home = [&] {
      const auto [own, home] = std::ranges::mismatch(folder, home_);
      return own == folder.end() ? std::distance(home, home_.end()) : -1;
    };
    for (const fs::path& step : path) {
      if (step == "..") {
        if (levels_above_home() < 0) passed_.insert(name_of(folder) + '/');
        folder = folder.parent_path();
      } else if (step != "." && !step.empty()) {
        folder /= step;
        named_levels_ = std::max(named_levels_, levels_above_home() + 1);
      }
    }
  }

  // The daemon makes only the folders that hold headers.
  void keep_passed_folders() {
    for (const std::string& folder : passed_) {
      const auto inside = found_.headers.lower_bound(folder);
      if (inside == found_.headers.end() || !inside->first.starts_with(folder))
        found_.headers[folder + ".keep"] = "";
    }
  }

  const HeaderSearch& search_;
  fs::path home_;
  std::size_t bytes_;
  std::deque<Text> unread_;
  Macros macros_;
  // The includes that name macros, each with its file's folder.
  std::vector<std::pair<fs::path, Include>> computed_;
  // Whether there is a header at each normal path that has been tried.
  std::map<std::string, bool> names_;
  std::map<std::pair<dev_t, ino_t>, fs::path> first_names_;
  // The paths at which a header would hide one that was found.
  std::set<std::string> shadows_;
  std::set<std::string> passed_;
  std::ptrdiff_t named_levels_ = 0;
  FoundHeaders found_;
};

}  // namespace

Result<std::vector<std::string>> take_include_options(std::vector<std::string>& options,
                                                      const fs::path& base) {
  std::vector<std::string> others;
  std::vector<std::string> folders;
  std::vector<std::string> system_folders;
  for (std::size_t i = 0; i < options.size(); ++i) {
    const std::string& option = options[i];
    auto value = option_value(options, i, {"-I", "--include-path"});
    std::vector<std::string>& list = value ? folders : system_folders;
    if (!value) value = option_value(options, i, {"-isystem", "--system-include"});
    if (!value) {
      others.push_back(option);
      continue;
    }
    boost::trim_if(*value, [](char byte) { return byte == '"' || byte == '\''; });
    if (value->empty()) return invalid("option '{}' needs a folder", printable(option));
    std::vector<std::string> parts{*value};
    if (!is_folder(base / *value)) {
      if (value->find(" -") != std::string::npos)
        return invalid("option '{}' holds several options; give each as its own string", printable(option));
      // nvcc takes a list.
      boost::split(parts, *value, [](char byte) { return byte == ','; });
    }
    for (const std::string& part : parts) {
      if (is_folder(base / part)) list.push_back(base / part);
    }
  }
  options = std::move(others);
  folders.insert(folders.end(), system_folders.begin(), system_folders.end());
  return folders;
}

Result<HeaderSearch> search_for(const KernelSpec& spec) {
  HeaderSearch search{.given = spec.headers};
  for (const std::string& given : spec.include_dirs) {
    if (!is_folder(given))
      return error(Code::kNotFound, "include_dirs names '{}', which is not a folder", printable(given));
    std::error_code problem;
    const fs::path folder = fs::canonical(given, problem);
    if (problem) return system_error("find the folder " + given, problem.value());
    if (!is_system_folder(folder) && std::ranges::count(search.include_dirs, folder) == 0)
      search.include_dirs.push_back(folder);
  }
  for (std::size_t i = 0; i < spec.options.size(); ++i) {
    auto macro = option_value(spec.options, i, {"-D", "--define-macro"});
    if (!macro) continue;
    const std::size_t equals = macro->find('=');
    search.macros.push_back(equals == std::string::npos ? *macro + " 1" : macro->replace(equals, 1, " "));
  }
  return search;
}

Result<FoundHeaders> find_headers(std::string_view code, const HeaderSearch& search) {
  if (search.source_folder.empty() && search.include_dirs.empty()) return FoundHeaders{};
  return Gatherer(code, search).gather();
}

}  // namespace gantry::detail
