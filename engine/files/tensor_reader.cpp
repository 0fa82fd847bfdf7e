#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include <nlohmann/json.hpp>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/files/safetensors.h>
#include <pullback/engine/files/tensor_reader.h>

namespace pullback {
namespace {

using nlohmann::json;
using namespace safetensors;
using Entry = TensorReader::Entry;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int kDeepestJson = 3;

uint64_t natural(const json& number) {
  if (!number.is_number_unsigned())
    fail("a size or offset is not a whole number: ", number.dump().substr(0, 40));
  return std::min<uint64_t>(number.get<uint64_t>(), INT64_MAX);
}

int64_t stored_size(const Entry& entry) { return entry.half == Entry::Half::none ? size_of(entry.dtype) : 2; }

float widened(uint32_t bits, Entry::Half half) {
  if (half == Entry::Half::bfloat16) return std::bit_cast<float>(bits << 16);
  const auto exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<float>(bits & 1023);
  const float size = exponent == 0   ? std::ldexp(fraction, -24)
                     : exponent < 31 ? std::ldexp(1024 + fraction, exponent - 25)
                     : fraction == 0 ? INFINITY
                                     : NAN;
  return bits >> 15 == 0 ? size : -size;
}

Entry parse_entry(const std::string& name, const json& fields) {
  const auto code = fields.at("dtype").get<std::string>();
  const auto half = code == "F16"    ? Entry::Half::float16
                    : code == "BF16" ? Entry::Half::bfloat16
                                     : Entry::Half::none;
  const auto* const found = std::ranges::find(kTypeCodes, half == Entry::Half::none ? code : "F32");
  if (found == std::end(kTypeCodes))
    fail("'", name, "' has type ", code, "; F16, BF16, F32, F64, I32, I64, U8 and BOOL can be read");
  std::vector<int64_t> extents;
  for (const json& extent : fields.at("shape").get_ref<const json::array_t&>()) {
    extents.push_back(static_cast<int64_t>(natural(extent)));
  }
  const json& offsets = fields.at("data_offsets");
  Entry entry{name,
              static_cast<DType>(found - kTypeCodes),
              Shape(extents),
              natural(offsets.at(0)),
              natural(offsets.at(1)),
              half};
  if (entry.end - entry.begin != static_cast<uint64_t>(entry.shape.count() * stored_size(entry))) {
    fail("the offsets of '", name, "' do not fit ", entry.dtype, entry.shape);
  }
  return entry;
}

/// The parser's own hook for this takes quadratic time.
void refuse_deep_nesting(std::string_view header) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < header.size(); ++at) {
    const char letter = header[at];
    if (letter == '\\') ++at;
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > kDeepestJson) fail("its header is nested too deeply");
  }
}

}  // namespace

TensorReader::TensorReader(const std::filesystem::path& path) : source_(path.string()) {
  refuse_special_file(path);
  file_ = open_file(path);
  size_ = std::max<std::streamoff>(file_.seekg(0, std::ios::end).tellg(), 0);
  read_header();
}

TensorReader::TensorReader(std::span<const std::byte> contents)
    : source_("the file in memory"), contents_(contents), size_(contents.size()) {
  read_header();
}

void TensorReader::verify() {
  constexpr uint64_t kBytesAtOnce = 1 << 16;
  if (!is_header_intact_) refuse("its header fails its checksum, so it was damaged or edited");
  if (!data_checksum_) return;
  std::string piece;
  uint32_t sum = 0;
  for (uint64_t at = data_start_; at < size_; at += piece.size()) {
    piece.resize(std::min(kBytesAtOnce, size_ - at));
    if (!fetch(at, std::as_writable_bytes(std::span(piece)))) refuse(text("reading failed at byte ", at));
    sum = checksum(piece, sum);
  }
  if (digits_of(sum) != data_checksum_)
    refuse("its tensors fail their checksum, so it was damaged or edited");
  data_checksum_.reset();
}

void TensorReader::read(const Entry& entry, std::span<std::byte> bytes, int64_t first) {
  verify();
  const size_t count = bytes.size() / size_of(entry.dtype);
  if (!fetch(data_start_ + entry.begin + first * stored_size(entry), bytes.first(count * stored_size(entry))))
    refuse(text("reading '", entry.name, "' failed"));
  for (size_t i = entry.half == Entry::Half::none ? 0 : count; i-- > 0;) {  // In place, so from the end
    uint16_t bits = 0;
    std::memcpy(&bits, &bytes[2 * i], sizeof bits);
    const float value = widened(bits, entry.half);
    std::memcpy(&bytes[4 * i], &value, sizeof value);
  }
  if (entry.dtype == DType::boolean &&
      std::ranges::any_of(bytes, [](std::byte byte) { return byte > std::byte{1}; }))
    refuse(text('\'', entry.name, "' holds a bool that is neither 0 nor 1"));
}

void TensorReader::read_header() {
  try {
    read_entries();
  } catch (const std::bad_alloc&) {
    throw;  // Nothing is wrong with the file, whose header's size is limited.
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

void TensorReader::read_entries() {
  uint64_t length = 0;
  if (!fetch(0, std::as_writable_bytes(std::span(&length, 1)))) fail("it is too short to have a header");
  if (length > size_ - sizeof length)
    fail("its header claims ", length, " bytes, but only ", size_ - sizeof length, " follow");
  if (length > kMaxHeaderBytes) fail("its header is over the limit of ", kMaxHeaderBytes, " bytes");
  std::string written(length, '\0');
  if (!fetch(sizeof length, std::as_writable_bytes(std::span(written)))) fail("reading its header failed");
  data_start_ = sizeof length + length;

  refuse_deep_nesting(written);
  const json header = json::parse(written);
  for (const auto& [name, fields] : header.get_ref<const json::object_t&>()) {
    if (name == kMetadataKey) {
      fields.get_to(metadata);
    } else {
      entries.push_back(parse_entry(name, fields));
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  uint64_t next = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != next) fail("'", entry.name, "' does not start where the tensor before it ends");
    next = entry.end;
  }
  if (next != size_ - data_start_)
    fail("its header describes ", next, " bytes of tensors, but it holds ", size_ - data_start_);

  // Either key is enough to be judged by, so that damage to the other cannot switch the checks off.
  const auto own_sum = metadata.extract(kHeaderSumKey), data_sum = metadata.extract(kDataSumKey);
  if (data_sum) data_checksum_ = data_sum.mapped();
  if (own_sum || data_sum)
    is_header_intact_ =
        own_sum && data_sum && written.starts_with(kOpening) && own_sum.mapped() == header_sum(written);
}

bool TensorReader::fetch(uint64_t position, std::span<std::byte> bytes) {
  if (file_.is_open()) {
    file_.seekg(static_cast<std::streamoff>(position));
    return file_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)).good();
  }
  if (position + bytes.size() > contents_.size()) return false;
  std::ranges::copy(contents_.subspan(position, bytes.size()), bytes.begin());
  return true;
}

void TensorReader::refuse(std::string_view cause) const {
  // The cause may quote the file, so it is cut short and kept from steering a terminal.
  std::string shown(cause.substr(0, 300));
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  fail<InputError>(source_, " is not a sound safetensors file: ", shown);
}

}  // namespace pullback
