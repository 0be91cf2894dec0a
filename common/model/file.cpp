#include "common/model/file.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "common/errors.h"
#include "common/model/rules.h"
#include "common/output_file.h"
#include "common/sha256.h"
#include "common/text.h"

namespace gantry::model {
namespace {

// A file starts and ends with these bytes.
constexpr std::string_view kFileMagic = "\x89GMODEL\n";
constexpr std::size_t kTrailerBytes = kSha256Bytes + kFileMagic.size();
constexpr std::size_t kPieceBytes = 2 << 20;
// Weights hardly repeat themselves, so higher levels would cost time and gain little.
constexpr int kCompressionLevel = 1;

// These two bound the memory that the contents take, however small their file is. A field of two bytes can
// take two hundred once it is parsed.
constexpr std::uint32_t kMaxContentsBytes = 512 << 20;
constexpr std::int64_t kMaxFields = 1'000'000;

struct FileHeader {
  std::array<char, kFileMagic.size()> magic;
  std::uint32_t version;
  std::uint32_t contents_bytes;
  std::uint64_t compressed_bytes;  // Of the contents.
};
static_assert(sizeof(FileHeader) == 24);

template <auto kFree>
struct Freer {
  void operator()(auto* object) const { kFree(object); }
};

// Owns an object of a C library.
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freer<kFree>>;

template <typename T>
T* allocated(T* object) {
  return object != nullptr ? object : throw std::bad_alloc();
}

// Makes one Zstandard frame, and gives it to a function in pieces.
class Compressor {
 public:
  explicit Compressor(std::function<Status(std::string_view)> put) : put_(std::move(put)) {
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  }

  Status add(std::string_view bytes) { return run(bytes, ZSTD_e_continue); }
  Status finish() { return run({}, ZSTD_e_end); }

 private:
  Status run(std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    for (bool more = true; more;) {
      ZSTD_outBuffer out{room_.data(), room_.size(), 0};
      const std::size_t left = ZSTD_compressStream2(context_.get(), &out, &in, directive);
      if (ZSTD_isError(left) != 0)
        return error(Code::kInternal, "cannot compress: {}", ZSTD_getErrorName(left));
      GANTRY_TRY(put_({room_.data(), out.pos}));
      more = directive == ZSTD_e_end ? left != 0 : in.pos < in.size;
    }
    return {};
  }

  std::function<Status(std::string_view)> put_;
  Owned<ZSTD_CCtx, ZSTD_freeCCtx> context_{allocated(ZSTD_createCCtx())};
  std::string room_ = std::string(ZSTD_CStreamOutSize(), '\0');
};

// Takes Zstandard frames in pieces, and gives a function what they hold, which must be `size` bytes.
class Decompressor {
 public:
  using Take = std::function<Status(std::uint64_t offset, std::string_view piece)>;

  // `what` is the part of the file, for messages.
  Decompressor(std::string_view what, std::uint64_t size, Take take)
      : what_(what),
        size_(size),
        take_(std::move(take)),
        room_(std::min<std::uint64_t>(size, kPieceBytes - 1) + 1, '\0') {}

  Status add(std::string_view bytes) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    for (bool more = !bytes.empty(); more;) {
      ZSTD_outBuffer out{room_.data(), room_.size(), 0};
      const std::size_t wanted = ZSTD_decompressStream(context_.get(), &out, &in);
      if (ZSTD_isError(wanted) != 0)
        return invalid("the model file is damaged: its {} cannot be decompressed: {}", what_,
                       ZSTD_getErrorName(wanted));
      if (out.pos > size_ - given_) return wrong_size();
      if (out.pos != 0) GANTRY_TRY(take_(given_, {room_.data(), out.pos}));
      given_ += out.pos;
      inside_frame_ = wanted != 0;
      more = in.pos < in.size || (inside_frame_ && out.pos == out.size);
    }
    return {};
  }
  Status finish() const { return given_ == size_ && !inside_frame_ ? Status() : wrong_size(); }

 private:
  Status wrong_size() const {
    return invalid("the model file is damaged: its {} do not have the {} bytes that it states", what_, size_);
  }

  std::string_view what_;
  std::uint64_t size_;
  Take take_;
  std::string room_;
  // The library refuses a frame that needs a window of more than 128 MiB.
  Owned<ZSTD_DCtx, ZSTD_freeDCtx> context_{allocated(ZSTD_createDCtx())};
  std::uint64_t given_ = 0;
  bool inside_frame_ = false;
};

Status malformed_contents() { return invalid("the model file's contents are not a ModelContents message"); }

// Walks an encoded message without building it, and takes the number of its fields off `left`. A field that
// this version does not know may change what the model means, so it is refused.
Status check_fields(std::string_view bytes, const google::protobuf::Descriptor& type, std::int64_t& left) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                            static_cast<int>(bytes.size()));
  while (const std::uint32_t tag = in.ReadTag()) {
    const int number = Wire::GetTagFieldNumber(tag);
    const google::protobuf::FieldDescriptor* field = type.FindFieldByNumber(number);
    if (field == nullptr)
      return invalid("the model file uses field {} of {}, which this Gantry does not know; update Gantry",
                     number, type.name());
    if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED) {
      int size = 0;
      if (!in.ReadVarintSizeAsInt(&size) || !in.Skip(size)) return malformed_contents();
      if (field->is_packable()) left -= size;
      if (field->message_type() != nullptr)
        GANTRY_TRY(
            check_fields(bytes.substr(in.CurrentPosition() - size, size), *field->message_type(), left));
    } else if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_START_GROUP || !Wire::SkipField(&in, tag)) {
      return malformed_contents();
    }
    if (--left < 0)
      return error(Code::kResourceExhausted, "the model's description has more than {} fields", kMaxFields);
  }
  return static_cast<std::size_t>(in.CurrentPosition()) == bytes.size() ? Status() : malformed_contents();
}

Status check_fields(std::string_view contents) {
  std::int64_t left = kMaxFields;
  return check_fields(contents, *v1::ModelContents::descriptor(), left);
}

Status check_contents_size(std::uint64_t bytes) {
  if (bytes <= kMaxContentsBytes) return {};
  return error(Code::kResourceExhausted, "the model's code and items take {} bytes, over the limit of {}",
               bytes, kMaxContentsBytes);
}

Status check_contents(const v1::ModelContents& contents) {
  std::set<std::uint32_t> recorded;
  for (int i = 0; i < contents.kernels_size(); ++i) {
    if (std::cmp_greater_equal(contents.kernels(i).code(), contents.code_size()))
      return invalid("the code of kernel {} is not in the model file", i);
    if (contents.kernels(i).recorded()) recorded.insert(contents.kernels(i).code());
  }
  for (const v1::ModuleVariable& variable : contents.variables()) {
    if (!recorded.contains(variable.code()))
      return invalid("variable '{}' is in the code of no recorded kernel",
                     printable(shorten(variable.symbol(), 200)));
  }
  return check(contents.model());
}

// Gives the file's start, up to its first checksum. Maps are written in order, so that the same model gives
// the same bytes.
Result<std::string> header_and_contents(const v1::ModelContents& contents) {
  GANTRY_TRY(check_contents(contents));
  GANTRY_TRY(check_contents_size(contents.ByteSizeLong()));
  std::string encoded;
  {
    google::protobuf::io::StringOutputStream stream(&encoded);
    google::protobuf::io::CodedOutputStream out(&stream);
    out.SetSerializationDeterministic(true);
    contents.SerializeWithCachedSizes(&out);
  }
  GANTRY_TRY(check_fields(encoded));

  std::string compressed;
  Compressor compressor([&](std::string_view piece) {
    compressed += piece;
    return Status();
  });
  GANTRY_TRY(compressor.add(encoded));
  GANTRY_TRY(compressor.finish());
  FileHeader header{{}, kFileVersion, static_cast<std::uint32_t>(encoded.size()), compressed.size()};
  kFileMagic.copy(header.magic.data(), header.magic.size());
  return compressed.insert(0, reinterpret_cast<const char*>(&header), sizeof header);
}

// Gives `take` the bytes from `begin` to `end` in pieces.
Status read_pieces(const InputFile& input, std::uint64_t begin, std::uint64_t end,
                   const std::function<Status(std::string_view)>& take) {
  std::string piece;
  for (std::uint64_t at = begin; at < end; at += piece.size()) {
    piece.resize(std::min<std::uint64_t>(kPieceBytes, end - at));
    GANTRY_TRY(input.read(at, piece));
    GANTRY_TRY(take(piece));
  }
  return {};
}

// Decompresses one part of a file, which ends at `end` with the checksum of the bytes from `covered` on.
Status read_part(const InputFile& input, std::string_view what, std::uint64_t covered, std::uint64_t begin,
                 std::uint64_t end, std::uint64_t size, Decompressor::Take take) {
  Sha256 checksum;
  const auto before = input.read_up_to(covered, begin - covered);
  GANTRY_TRY(before);
  checksum.add(*before);
  Decompressor decompressor(what, size, std::move(take));
  GANTRY_TRY(read_pieces(input, begin, end, [&](std::string_view piece) {
    checksum.add(piece);
    return decompressor.add(piece);
  }));
  const auto stated = input.read_up_to(end, kSha256Bytes);
  GANTRY_TRY(stated);
  if (checksum.finish() != *stated)
    return invalid("the model file is damaged: the checksum of its {} is wrong", what);
  return decompressor.finish();
}

Result<FileHeader> read_header(const InputFile& input) {
  if (!File::recognises(input)) return invalid("it is not a model file; `gantry pack` makes one");
  const Status cut = invalid("the model file is cut short at {} bytes, or its end is damaged", input.size());
  FileHeader header{};
  if (input.size() < sizeof header) return cut;
  GANTRY_TRY(input.read(0, {reinterpret_cast<char*>(&header), sizeof header}));
  if (header.magic.back() != kFileMagic.back())
    return invalid("the model file is damaged: its line ends were changed, as by a transfer as text");
  if (header.version == 0 || header.version > std::numeric_limits<std::uint8_t>::max())
    return invalid("the model file is damaged: its header states an impossible format version");
  if (header.version != kFileVersion) {
    return invalid("the model file has format version {}, and this Gantry reads version {}; update Gantry",
                   header.version, kFileVersion);
  }
  constexpr std::size_t kFramingBytes = sizeof header + kSha256Bytes + kTrailerBytes;
  const auto end = input.read_up_to(input.size() - kFileMagic.size(), kFileMagic.size());
  GANTRY_TRY(end);
  if (input.size() < kFramingBytes || *end != kFileMagic) return cut;
  if (header.compressed_bytes > input.size() - kFramingBytes || header.contents_bytes > kMaxContentsBytes)
    return invalid("the model file is damaged: its header states an impossible size");
  return header;
}

}  // namespace

void add_kernel(v1::ModelContents& contents, v1::KernelDefinition kernel) {
  v1::ModelKernel& added = *contents.add_kernels();
  const auto index = std::ranges::find(contents.code(), kernel.code()) - contents.code().begin();
  if (index == contents.code_size()) contents.add_code(kernel.code());
  added.set_code(index);
  std::string().swap(*kernel.mutable_code());  // Clearing it would keep its memory.
  *added.mutable_definition() = std::move(kernel);
}

Status save(const std::filesystem::path& path, const v1::ModelContents& contents,
            const std::function<Status(const WeightsSink&)>& fill) {
  const auto start = header_and_contents(contents);
  GANTRY_TRY(start);
  auto file = OutputFile::create(path);
  GANTRY_TRY(file);
  GANTRY_TRY(file->append(*start));
  Sha256 first;
  first.add(*start);

  Sha256 second;
  const auto put = [&](std::string_view bytes) {
    second.add(bytes);
    return file->append(bytes);
  };
  GANTRY_TRY(put(first.finish()));
  Compressor compressor(put);
  const std::uint64_t size = contents.model().weights_bytes();
  std::uint64_t written = 0;
  const WeightsSink sink = [&](std::uint64_t offset, std::span<const std::byte> piece) -> Status {
    if (offset < written || offset > size || piece.size() > size - offset)
      return error(Code::kInternal, "a piece of the weights is out of order, or beyond their end");
    static constexpr std::array<char, 4096> kZeros{};
    for (; written < offset; written += std::min<std::uint64_t>(kZeros.size(), offset - written))
      GANTRY_TRY(compressor.add(std::string_view(kZeros.data(), kZeros.size()).substr(0, offset - written)));
    written += piece.size();
    return compressor.add(text_of(piece));
  };
  GANTRY_TRY(fill(sink));
  GANTRY_TRY(sink(size, {}));
  GANTRY_TRY(compressor.finish());
  GANTRY_TRY(file->append(second.finish().append(kFileMagic)));
  return file->commit();
}

// A transfer as text changes the magic's last byte. Leaving it out here lets that count as damage.
bool File::recognises(const InputFile& input) {
  const auto start = input.read_up_to(0, kFileMagic.size() - 1);
  return start.ok() && *start == kFileMagic.substr(0, kFileMagic.size() - 1);
}

Result<File> File::open(const std::filesystem::path& path) {
  auto input = InputFile::open(path);
  GANTRY_TRY(input);
  return open(path, std::move(*input));
}

Result<File> File::open(const std::filesystem::path& path, InputFile input) {
  File file(path, std::move(input));
  GANTRY_TRY(file.judged(file.read_contents()));
  return file;
}

Status File::read_contents() {
  const auto header = read_header(input_);
  GANTRY_TRY(header);
  first_checksum_at_ = sizeof(FileHeader) + header->compressed_bytes;
  std::string encoded;
  encoded.reserve(header->contents_bytes);
  GANTRY_TRY(read_part(input_, "contents", 0, sizeof(FileHeader), first_checksum_at_, header->contents_bytes,
                       [&](std::uint64_t /*offset*/, std::string_view piece) {
                         encoded += piece;
                         return Status();
                       }));
  GANTRY_TRY(check_fields(encoded));
  return contents_.ParseFromString(encoded) ? check_contents(contents_) : malformed_contents();
}

v1::KernelDefinition File::kernel(int index) const {
  const v1::ModelKernel& stored = contents_.kernels(index);
  v1::KernelDefinition kernel = stored.definition();
  if (!stored.recorded()) kernel.set_code(contents_.code(static_cast<int>(stored.code())));
  return kernel;
}

RecordedCode File::recorded_code(int index) const {
  const std::uint32_t piece = contents_.kernels(index).code();
  RecordedCode code{contents_.code(static_cast<int>(piece))};
  for (const v1::ModuleVariable& variable : contents_.variables()) {
    if (variable.code() == piece) code.variables.emplace_back(variable.symbol(), variable.value());
  }
  return code;
}

Status File::read_weights(const WeightsSink& sink) const {
  Status refusal;
  const Status status = read_part(
      input_, "weights", first_checksum_at_, first_checksum_at_ + kSha256Bytes, input_.size() - kTrailerBytes,
      model().weights_bytes(),
      [&](std::uint64_t offset, std::string_view piece) { return refusal = sink(offset, bytes_of(piece)); });
  return refusal.ok() ? judged(status) : refusal;
}

Status File::judged(const Status& status) const {
  const Status unchanged = input_.check_unchanged();
  return within(path_, unchanged.ok() ? status : unchanged);
}

}  // namespace gantry::model
