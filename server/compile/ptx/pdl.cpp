#include "server/compile/ptx/pdl.h"

#include <charconv>
#include <map>
#include <optional>

#include "server/compile/ptx/ptx.h"
#include "server/compile/unit/source.h"

namespace gantry::compile {
namespace {

// Collects replacements of parts of one text. The parts must not overlap.
class Edits {
 public:
  explicit Edits(std::string_view text) : text_(text) {}

  // `part` must be a view into the text.
  void replace(std::string_view part, std::string_view with) {
    edits_[part.data() - text_.data()] = {part.size(), with};
  }

  std::optional<std::string> apply() const {
    if (edits_.empty()) return std::nullopt;
    std::string edited;
    std::size_t copied = 0;
    for (const auto& [at, edit] : edits_) {
      edited.append(text_.substr(copied, at - copied)).append(edit.second);
      copied = at + edit.first;
    }
    return edited.append(text_.substr(copied));
  }

 private:
  std::string_view text_;
  // For each position, this holds how much to take out and what to put in.
  std::map<std::size_t, std::pair<std::size_t, std::string_view>> edits_;
};

void insert_wait(const Ptx& ptx, std::string_view entry, Edits& edits) {
  if (ptx.version() < "7.8" && ptx.version().find('.') == 1) edits.replace(ptx.version(), "7.8");
  if (!has_pdl(ptx.target())) edits.replace(ptx.target(), "sm_90");
  // The signal lets the next kernel start, and reach its own wait, while this one runs.
  edits.replace(ptx.opening_of(entry),
                ptx.signals(entry) ? "{\n\tgriddepcontrol.wait;"
                                   : "{\n\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;");
}

// ptxas takes qualifiers in any order, and with spaces between them. Only loads have the qualifier .nc.
void make_loads_ordinary(const Ptx& ptx, Edits& edits) {
  constexpr std::string_view kNonCoherent = ".nc";
  const std::vector<std::string_view> words = ptx.words();
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word.starts_with("ldu.") || (word == "ldu" && words[i + 1].starts_with('.'))) {
      edits.replace(word.substr(0, 3), "ld");
    } else if (word.ends_with(kNonCoherent)) {
      edits.replace(word.substr(word.size() - kNonCoherent.size()), "");
    } else if (const std::size_t at = word.find(".nc."); at != std::string_view::npos) {
      edits.replace(word.substr(at, kNonCoherent.size()), "");
    }
  }
}

}  // namespace

bool has_pdl(std::string_view target) {
  constexpr int kFirstWithPdl = 90;
  int number = 0;
  if (target.starts_with("sm_")) std::from_chars(target.begin() + 3, target.end(), number);
  return number >= kFirstWithPdl;
}

bool may_wait(const Unit& unit) {
  const auto names = [&](std::string_view wait) {
    // A library in an include folder names the wait whether or not this kernel uses it.
    return unit.headers.include_folders.empty() ? mentions(unit, wait)
                                                : user_part(unit.source).find(wait) != std::string_view::npos;
  };
  return names("cudaGridDependencySynchronize") || names("griddepcontrol.wait");
}

bool finish_ptx(protocol::Image& image, std::string_view target, const PdlOptions& options) {
  const std::string& entry = image.symbol();
  const Ptx ptx(image.ptx());
  image.set_reads_grid_id(ptx.reads_grid_id(entry));
  image.set_waits(ptx.waits(entry));
  if (!has_pdl(target)) return false;
  Edits edits(image.ptx());
  if (options.insert_wait && !image.waits() && ptx.is_entry(entry) && !ptx.target().empty()) {
    insert_wait(ptx, entry, edits);
    image.set_waits(true);
  }
  if (image.waits() && !options.keep_restrict) make_loads_ordinary(ptx, edits);
  auto edited = edits.apply();
  if (!edited) return false;
  image.set_ptx(std::move(*edited));
  return true;
}

}  // namespace gantry::compile
