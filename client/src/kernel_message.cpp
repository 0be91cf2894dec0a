#include "client/src/kernel_message.h"

#include <algorithm>

#include "common/errors.h"
#include "common/module/bundle.h"
#include "common/module/code.h"
#include "common/text.h"

namespace gantry::detail {

namespace {

Status declare_from_bundle(v1::KernelDefinition& kernel) {
  if (module::kind_of(kernel.code()) != module::CodeKind::kBundle) return {};
  const auto bundle = module::read_bundle(kernel.code());
  GANTRY_TRY(bundle);
  if (kernel.params().empty()) *kernel.mutable_params() = bundle->manifest.params();
  if (kernel.entry().empty()) kernel.set_entry(bundle->manifest.name());
  return {};
}

// Fills the fields that a definition and the requests for a reload share.
template <typename Message>
Status put_source(Source& source, Message& message) {
  FoundHeaders& found = source.found;
  message.set_code(std::move(source.code));
  for (auto& [name, text] : found.headers) {
    if (!is_utf8(name)) return invalid("a header's path must be UTF-8, and '{}' is not", printable(name));
    (*message.mutable_headers())[name] = std::move(text);
  }
  if (!std::ranges::all_of(found.include_dirs, is_utf8) || !is_utf8(found.source_dir))
    return invalid("the paths of a kernel's folders must be UTF-8");
  message.mutable_include_dirs()->Add(found.include_dirs.begin(), found.include_dirs.end());
  message.set_source_dir(found.source_dir);
  if constexpr (requires { message.absent_headers(); }) {
    for (const std::string& name : found.absent_headers) {
      if (is_utf8(name)) message.add_absent_headers(name);
    }
  }
  return {};
}

v1::Compiler to_message(Compiler compiler) {
  return compiler == Compiler::kNvcc    ? v1::COMPILER_NVCC
         : compiler == Compiler::kNvrtc ? v1::COMPILER_NVRTC
                                        : v1::COMPILER_UNSPECIFIED;
}

}  // namespace

Result<DescribedKernel> describe(KernelSpec spec) {
  if (!spec.code.empty() && !spec.source.empty())
    return invalid("a kernel has either code or a source file, not both");
  if (spec.file.empty()) spec.file = std::filesystem::path(spec.source).filename();
  const auto folders = take_include_options(spec.options);
  GANTRY_TRY(folders);
  spec.include_dirs.insert(spec.include_dirs.end(), folders->begin(), folders->end());
  std::vector<std::string> texts{spec.entry, spec.name, spec.file};
  for (const auto* list : {&spec.params, &spec.dynamic, &spec.options})
    texts.insert(texts.end(), list->begin(), list->end());
  for (const auto& [name, text] : spec.headers) texts.push_back(name);
  for (const auto& [name, value] : spec.variables) texts.push_back(name);
  if (!std::ranges::all_of(texts, is_utf8))
    return invalid("a kernel's names, parameters and options must be UTF-8");

  DescribedKernel described;
  auto& [kernel, search] = described;
  GANTRY_TRY(move_into(search, search_for(spec)));
  auto source =
      spec.source.empty() ? with_headers(std::move(spec.code), search) : read_source(spec.source, search);
  GANTRY_TRY(source);
  GANTRY_TRY(put_source(*source, kernel));
  kernel.set_entry(spec.entry);
  kernel.mutable_params()->Add(spec.params.begin(), spec.params.end());
  kernel.mutable_dynamic()->Add(spec.dynamic.begin(), spec.dynamic.end());
  kernel.mutable_options()->Add(spec.options.begin(), spec.options.end());
  kernel.mutable_headers()->insert(spec.headers.begin(), spec.headers.end());
  kernel.set_orders_itself(spec.orders_itself);
  kernel.set_keep_restrict(spec.keep_restrict);
  kernel.set_name(spec.name);
  kernel.set_file(spec.file);
  kernel.set_cap_variants(spec.cap_variants);
  kernel.set_insert_wait(spec.insert_wait);
  kernel.set_no_replay(spec.no_replay);
  kernel.set_compiler(to_message(spec.compiler));
  for (const auto& [name, value] : spec.variables)
    (*kernel.mutable_variables())[name] = text_of(value.bytes());
  GANTRY_TRY(declare_from_bundle(kernel));
  return described;
}

Status describe(Source source, v1::ReloadKernel& reload) { return put_source(source, reload); }
Status describe(Source source, v1::ReloadRequest& reload) { return put_source(source, reload); }

Result<v1::ReloadKernel> describe_reload(std::string code, const HeaderSearch& search) {
  auto source = search.include_dirs.empty() ? Source{std::move(code)} : with_headers(std::move(code), search);
  GANTRY_TRY(source);
  v1::ReloadKernel reload;
  GANTRY_TRY(describe(std::move(*source), reload));
  return reload;
}

}  // namespace gantry::detail
