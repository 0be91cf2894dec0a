#include "client/src/job_contents.h"

#include <boost/algorithm/string/case_conv.hpp>

#include "common/batch_format.h"
#include "common/errors.h"
#include "common/text.h"

namespace gantry::detail {

void JobContents::Tensors::add(const JobBuffer& buffer) {
  const auto& [name, type, size] = buffer;
  entries[name] = {{"dtype", boost::to_upper_copy(std::string(to_string(type)), std::locale::classic())},
                   {"shape", JobJson::array({size / size_of(type)})},
                   {"data_offsets", {bytes, bytes + size}}};
  bytes += size;
}

JobContents::JobContents(SideFiles& files, const std::deque<JobBuffer>& buffers) : files_(files) {
  Tensors all;
  for (const JobBuffer& buffer : buffers) all.add(buffer);
  header_bytes_ = wire::padded(all.entries.dump().size());
}

Status JobContents::add(const JobBuffer& buffer, std::uint64_t offset, std::span<const std::byte> piece) {
  if (!tensors_.entries.contains(buffer.name)) {
    if (text_of(piece).find_first_not_of('\0') == std::string_view::npos) return {};
    tensors_.add(buffer);
  }
  if (!started_) {
    auto started = files_.start("buffers.safetensors");
    GANTRY_TRY(started);
    started_.emplace(std::move(*started));
  }
  // The pieces that were passed over leave a gap, which reads as zeros.
  const std::uint64_t start = sizeof header_bytes_ + header_bytes_ + tensors_.bytes - buffer.size;
  return started_->file.write_at(start + offset, text_of(piece));
}

Status JobContents::commit() {
  if (!started_) return {};
  std::string header = tensors_.entries.dump();
  header.resize(header_bytes_, ' ');
  header.insert(0, text_of(std::as_bytes(std::span(&header_bytes_, 1))));
  GANTRY_TRY(started_->file.write_at(0, header));
  return started_->file.commit();
}

std::optional<std::string> JobContents::path_of(const JobBuffer& buffer) const {
  if (!tensors_.entries.contains(buffer.name)) return std::nullopt;
  return started_->path;
}

}  // namespace gantry::detail
