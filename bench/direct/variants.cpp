#include "bench/direct/variants.h"

#include <future>

#include "common/errors.h"
#include "common/files.h"
#include "server/compile/compile.h"

namespace gantry::bench {
namespace {

Result<protocol::Image> compile_apart(const protocol::CompileRequest& request) {
  const auto scratch = TemporaryFolder::create();
  GANTRY_TRY(scratch);
  return compile::compile(request, scratch->path());
}

}  // namespace

Status Variants::add(const Recording& recording) {
  std::map<std::string, std::future<Result<protocol::Image>>> compiling;
  for (const Recording::Item& item : recording.items()) {
    const auto* launch = std::get_if<RecordedLaunch>(&item);
    if (launch == nullptr) continue;
    const auto resolved = resolve(*launch, target_);
    GANTRY_TRY(resolved);
    const std::string name = key(resolved->request);
    if (images_.contains(name) || compiling.contains(name)) continue;
    compiling[name] = std::async(std::launch::async, compile_apart, resolved->request);
  }
  for (auto& [name, future] : compiling) {
    auto image = future.get();
    GANTRY_TRY(image);
    images_[name] = std::move(*image);
  }
  return {};
}

// Unlike the binary form, the text form has its maps in order.
std::string Variants::key(const protocol::CompileRequest& request) { return request.DebugString(); }

}  // namespace gantry::bench
