#include "server/compile/host/object_file.h"

#include <elf.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cstddef>
#include <map>
#include <set>
#include <stdexcept>

#include "common/errors.h"

namespace gantry::compile {
namespace {

// These are the marks that include/gantry_host/keywords.h gives __global__ and __launch_bounds__.
constexpr std::uint64_t kGlobalAlignment = 512;
#ifdef __x86_64__
constexpr std::uint64_t kNoOpBytes = 1;
#else
constexpr std::uint64_t kNoOpBytes = 4;
#endif

template <typename Record>
std::vector<Record> records(std::string_view bytes) {
  std::vector<Record> all(bytes.size() / sizeof(Record));
  bytes.copy(reinterpret_cast<char*>(all.data()), all.size() * sizeof(Record));
  return all;
}

// Reads an ELF object file. It throws std::out_of_range where the file points outside itself.
class ObjectFile {
 public:
  explicit ObjectFile(std::string_view bytes)
      : bytes_(bytes),
        header_(records<Elf64_Ehdr>(bytes.substr(0, sizeof(Elf64_Ehdr))).at(0)),
        sections_(records<Elf64_Shdr>(bytes.substr(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)))) {}

  ObjectFacts inspect() const {
    ObjectFacts facts;
    for (const Elf64_Shdr& table : sections_) {
      if (table.sh_type != SHT_SYMTAB) continue;
      const auto symbols = records<Elf64_Sym>(contents(table));
      const std::set<std::size_t> reached = reached_sections(symbols, table.sh_link);
      for (const Elf64_Sym& symbol : symbols) {
        if (symbol.st_shndx == SHN_UNDEF || reached.contains(symbol.st_shndx))
          note(symbol, text(table.sh_link, symbol.st_name), facts);
      }
    }
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      if (sections_[i].sh_type == SHT_INIT_ARRAY)
        facts.constructor_lists.push_back(header_.e_shoff + i * sizeof(Elf64_Shdr));
    }
    return facts;
  }

 private:
  // Follows relocations from the roots. `names` is the section that holds the symbols' names.
  std::set<std::size_t> reached_sections(const std::vector<Elf64_Sym>& symbols, std::size_t names) const {
    std::multimap<std::size_t, std::size_t> references;
    for (const Elf64_Shdr& table : sections_) {
      if (table.sh_type != SHT_RELA) continue;
      for (const Elf64_Rela& relocation : records<Elf64_Rela>(contents(table)))
        references.emplace(table.sh_info, symbols.at(ELF64_R_SYM(relocation.r_info)).st_shndx);
    }
    std::vector<std::size_t> pending;
    for (const Elf64_Sym& symbol : symbols) {
      const std::string name = text(names, symbol.st_name);
      if (name == kKernelSymbol || name.starts_with(kKeptVariable)) pending.push_back(symbol.st_shndx);
    }
    std::set<std::size_t> reached;
    while (!pending.empty()) {
      const std::size_t section = pending.back();
      pending.pop_back();
      if (!reached.insert(section).second) continue;
      for (auto [each, end] = references.equal_range(section); each != end; ++each)
        pending.push_back(each->second);
    }
    return reached;
  }

  std::string_view contents(const Elf64_Shdr& section) const {
    return bytes_.substr(section.sh_offset, section.sh_size);
  }

  std::string text(std::size_t table, std::size_t offset) const {
    const std::string_view rest = contents(sections_.at(table)).substr(offset);
    return std::string(rest.substr(0, rest.find('\0')));
  }

  std::string name_of(const Elf64_Shdr& section) const { return text(header_.e_shstrndx, section.sh_name); }

  ConstantVariable constant(const Elf64_Sym& symbol, const std::string& name) const {
    const Elf64_Shdr& section = sections_.at(symbol.st_shndx);
    const std::string_view value = contents(section).substr(symbol.st_value, symbol.st_size);
    ConstantVariable variable{name, section.sh_offset + symbol.st_value, value.size()};
    for (const Elf64_Shdr& table : sections_) {
      if (table.sh_type != SHT_RELA || table.sh_info != symbol.st_shndx) continue;
      const auto relocations = records<Elf64_Rela>(contents(table));
      for (std::size_t i = 0; i < relocations.size(); ++i) {
        if (relocations[i].r_offset - symbol.st_value < symbol.st_size)
          variable.relocations.push_back(table.sh_offset + i * sizeof(Elf64_Rela));
      }
    }
    // Variables of one declaration share a section, and count as having a value if any of them has one.
    variable.has_value =
        contents(section).find_first_not_of('\0') != std::string_view::npos || !variable.relocations.empty();
    return variable;
  }

  void note_variable(const Elf64_Sym& symbol, const std::string& name, ObjectFacts& facts) const {
    const Elf64_Shdr& section = sections_.at(symbol.st_shndx);
    if ((section.sh_flags & SHF_WRITE) == 0 || name_of(section).starts_with(".data.rel.ro")) return;
    if (name_of(section).starts_with(".constant.")) {
      facts.constants.push_back(constant(symbol, name));
    } else {
      facts.mutable_variables.push_back(name.starts_with("_Z") ? boost::core::demangle(name.c_str()) : name);
    }
  }

  void note(const Elf64_Sym& symbol, const std::string& name, ObjectFacts& facts) const {
    const int type = ELF64_ST_TYPE(symbol.st_info);
    const bool is_guard = name.starts_with("_ZGV") || name == "__tls_guard";
    if (symbol.st_shndx == SHN_UNDEF) {
      if (type == STT_TLS) facts.dynamic_shared.push_back(name);
    } else if (is_guard || symbol.st_shndx >= SHN_LORESERVE) {
      return;
    } else if (type == STT_TLS && !name.starts_with("_ZN15gantry_builtins")) {
      facts.static_shared_bytes += symbol.st_size;
    } else if (type == STT_OBJECT) {
      note_variable(symbol, name, facts);
    } else if (type == STT_FUNC && sections_.at(symbol.st_shndx).sh_addralign == kGlobalAlignment) {
      facts.is_global = true;
      if (symbol.st_value != 0) facts.launch_bound = symbol.st_value / kNoOpBytes;
    }
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace

Result<ObjectFacts> inspect_object(std::string_view bytes) {
  try {
    return ObjectFile(bytes).inspect();
  } catch (const std::out_of_range&) {
    return error(Code::kInternal, "the C++ compiler wrote an object file that is not 64-bit ELF");
  }
}

void set_constant(std::string& object, const ConstantVariable& variable, std::string_view value) {
  object.replace(variable.offset, variable.size, value);
  // A relocation of all zeros does nothing, on every architecture.
  for (const std::uint64_t at : variable.relocations)
    object.replace(at, sizeof(Elf64_Rela), sizeof(Elf64_Rela), '\0');
}

void drop_constructors(std::string& object, const ObjectFacts& facts) {
  constexpr Elf64_Xword kFlags = SHF_EXCLUDE;
  for (const std::uint64_t header : facts.constructor_lists) {
    object.replace(header + offsetof(Elf64_Shdr, sh_flags), sizeof kFlags,
                   reinterpret_cast<const char*>(&kFlags), sizeof kFlags);
  }
}

}  // namespace gantry::compile
