#include "tests/compile/compiling.h"

#include "common/files.h"

namespace gantry::compile {

protocol::CompileRequest request_for(const Source& source, const std::string& target) {
  protocol::CompileRequest request;
  request.set_target(target);
  v1::KernelDefinition& kernel = *request.mutable_kernel();
  kernel.set_code(source.code);
  kernel.set_entry(source.entry);
  kernel.set_file(source.file);
  kernel.set_keep_restrict(source.keep_restrict);
  kernel.set_insert_wait(source.insert_wait);
  kernel.set_compiler(source.compiler);
  kernel.mutable_include_dirs()->Add(source.include_dirs.begin(), source.include_dirs.end());
  kernel.set_source_dir(source.source_dir);
  kernel.mutable_variables()->insert(source.variables.begin(), source.variables.end());
  for (std::size_t i = 0; i < source.params.size(); ++i) {
    kernel.add_params(source.params[i]);
    request.add_values(i < source.values.size() ? source.values[i] : 1);
    if (!source.params[i].starts_with("tensor<")) continue;
    const int rank = source.params[i].at(source.params[i].find('>') - 1) - '0';
    for (int part = 0; part < 2 * rank; ++part) request.add_values(1);
  }
  for (const std::string& option : source.options) kernel.add_options(option);
  for (const auto& [name, text] : source.headers) (*kernel.mutable_headers())[name] = text;
  return request;
}

Result<protocol::Image> build(const Source& source, const std::string& target) {
  return compile(request_for(source, target), must(TemporaryFolder::create()).path());
}

bool has_toolkit() { return compiler_version("sm_90").ok(); }

}  // namespace gantry::compile
