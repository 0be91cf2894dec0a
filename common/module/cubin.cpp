#include "common/module/cubin.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/errors.h"
#include "common/module/bytes.h"

namespace gantry::module {
namespace {

// In a symbol's st_other.
constexpr unsigned kIsEntry = 0x10;

// A kernel's .nv.info section is a list of these. One of format kSized is followed by `value` bytes.
struct InfoRecord {
  std::uint8_t format;
  std::uint8_t attribute;
  std::uint16_t value;
};
constexpr std::uint8_t kSized = 4;
constexpr std::uint8_t kParamAttribute = 0x17;

struct ParamRecord {
  std::uint32_t unread;
  std::uint16_t ordinal;
  std::uint16_t offset;
  std::uint32_t flags : 18;
  std::uint32_t size : 14;
};

// A name has a limit, so that a file cannot make many of them each as long as itself.
std::string_view name_at(std::string_view table, std::uint64_t offset) {
  constexpr std::size_t kLongest = 4096;
  const std::string_view rest = table.substr(std::min<std::uint64_t>(offset, table.size()), kLongest);
  return rest.substr(0, rest.find('\0'));
}

// Shared memory and variables with no value have a size and no bytes. CUDA has its own types for some.
bool has_bytes(const Elf64_Shdr& section) {
  constexpr auto kWithout = std::to_array<Elf64_Word>(
      {SHT_NULL, SHT_NOBITS, SHT_LOPROC + 0x7, SHT_LOPROC + 0x9, SHT_LOPROC + 0xa, SHT_LOPROC + 0x15});
  return std::ranges::count(kWithout, section.sh_type) == 0;
}

Architecture architecture_in(const Elf64_Ehdr& header) {
  constexpr unsigned kOldIsExact = 0x800;
  if (header.e_ident[EI_ABIVERSION] >= 8) return {.number = header.e_flags >> 8 & 0xff};
  return {.number = header.e_flags & 0xff, .suffix = (header.e_flags & kOldIsExact) != 0 ? 'a' : '\0'};
}

}  // namespace

Result<Cubin> Cubin::read(std::string_view bytes) {
  const auto cut_short = [&] {
    return invalid("the cubin is cut short or damaged, at {} bytes", bytes.size());
  };
  const auto header = read_at<Elf64_Ehdr>(bytes, 0);
  if (!header) return cut_short();
  if (header->e_machine != EM_CUDA || header->e_ident[EI_CLASS] != ELFCLASS64)
    return invalid(
        "it is not a module, but an object file or program for a CPU; make a cubin with nvcc -cubin");
  if (header->e_type == ET_REL)
    return invalid("the cubin is relocatable; link it with nvlink, or leave out -rdc");
  const auto table = slice(bytes, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
  const auto segments = slice(bytes, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
  if (!table || !segments || header->e_shentsize != sizeof(Elf64_Shdr) ||
      header->e_shstrndx >= header->e_shnum)
    return cut_short();
  for (std::size_t at = 0; const auto segment = read_at<Elf64_Phdr>(*segments, at); at += sizeof *segment) {
    if (!slice(bytes, segment->p_offset, segment->p_filesz)) return cut_short();
  }

  Cubin cubin;
  cubin.architecture_ = architecture_in(*header);
  std::vector<std::uint32_t> names;
  for (std::size_t at = 0; const auto section = read_at<Elf64_Shdr>(*table, at); at += sizeof *section) {
    const auto contents = has_bytes(*section) ? slice(bytes, section->sh_offset, section->sh_size) : "";
    if (!contents) return cut_short();
    cubin.sections_.push_back({{}, *contents});
    names.push_back(section->sh_name);
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    cubin.sections_[i].name = name_at(cubin.sections_[header->e_shstrndx].bytes, names[i]);
  return cubin;
}

std::string_view Cubin::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? std::string_view() : found->bytes;
}

std::vector<Cubin::Symbol> Cubin::symbols() const {
  const std::string_view table = section(".symtab");
  const std::string_view names = section(".strtab");
  std::vector<Symbol> found;
  for (std::size_t at = 0; const auto symbol = read_at<Elf64_Sym>(table, at); at += sizeof *symbol) {
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= sections_.size()) continue;
    const unsigned type = ELF64_ST_TYPE(symbol->st_info);
    found.push_back({name_at(names, symbol->st_name), sections_[symbol->st_shndx].name,
                     type == STT_FUNC && (symbol->st_other & kIsEntry) != 0,
                     // An empty class, such as a library's tag, takes one byte.
                     type == STT_OBJECT && symbol->st_size > 1});
  }
  return found;
}

std::vector<std::string> Cubin::kernels() const {
  std::vector<std::string> names;
  for (const Symbol& symbol : symbols()) {
    if (symbol.is_kernel) names.emplace_back(symbol.name);
  }
  return names;
}

std::vector<std::string> Cubin::uninitialized_variables() const {
  std::vector<std::string> names;
  for (const Symbol& symbol : symbols()) {
    if (symbol.is_variable && symbol.section == ".nv.global") names.emplace_back(symbol.name);
  }
  return names;
}

std::optional<std::vector<std::uint32_t>> Cubin::param_sizes(std::string_view kernel) const {
  const std::string_view info = section(fmt::format(".nv.info.{}", kernel));
  std::map<std::size_t, std::uint32_t> by_ordinal;
  for (std::size_t at = 0; const auto record = read_at<InfoRecord>(info, at);) {
    at += sizeof *record;
    if (record->format != kSized) continue;
    const auto param = read_at<ParamRecord>(info, at);
    if (record->attribute == kParamAttribute && param) by_ordinal[param->ordinal] = param->size;
    at += record->value;
  }
  if (by_ordinal.empty() || by_ordinal.rbegin()->first + 1 != by_ordinal.size()) return std::nullopt;
  std::vector<std::uint32_t> sizes;
  sizes.reserve(by_ordinal.size());
  for (const auto& [ordinal, size] : by_ordinal) sizes.push_back(size);
  return sizes;
}

}  // namespace gantry::module
