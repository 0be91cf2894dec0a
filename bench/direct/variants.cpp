#include "bench/direct/variants.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <unistd.h>

#include <cstdio>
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

Result<protocol::Image> read_or_compile(const protocol::CompileRequest& request, const std::string& file) {
  if (file.empty()) return compile_apart(request);
  protocol::Image kept;
  if (const auto bytes = read_file(file); bytes.ok() && kept.ParseFromString(*bytes)) return kept;
  auto image = compile_apart(request);
  GANTRY_TRY(image);
  const std::string draft = fmt::format("{}.{}", file, getpid());
  GANTRY_TRY(write_file(draft, image->SerializeAsString()));
  if (std::rename(draft.c_str(), file.c_str()) != 0) return system_error("keep " + file);
  return image;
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
    const std::string file =
        folder_.empty() ? "" : fmt::format("{}/{:x}.image", folder_, std::hash<std::string>()(name));
    compiling[name] = std::async(std::launch::async, read_or_compile, resolved->request, file);
  }
  for (auto& [name, future] : compiling) {
    auto image = future.get();
    GANTRY_TRY(image);
    images_[name] = std::move(*image);
  }
  return {};
}

// Only the deterministic form has its maps in order.
std::string Variants::key(const protocol::CompileRequest& request) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream coded(&sink);
    coded.SetSerializationDeterministic(true);
    request.SerializeToCodedStream(&coded);
  }
  return bytes;
}

}  // namespace gantry::bench
