// A safetensors file is the header's length as eight bytes, a JSON header, and the tensors' bytes end to end.
#include <algorithm>
#include <bit>
#include <utility>

#include <nlohmann/json.hpp>

#include <pullback/engine/files.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/engine/tensor_reader.h>

namespace pullback {
namespace {

using nlohmann::json;
using Entry = TensorReader::Entry;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int kDeepestJson = 3;

uint64_t natural(const json& number) {
  if (!number.is_number_unsigned())
    fail("a size or offset is not a whole number: ", number.dump().substr(0, 40));
  return std::min<uint64_t>(number.get<uint64_t>(), INT64_MAX);
}

Entry parse_entry(const std::string& name, const json& fields) {
  const auto code = fields.at("dtype").get<std::string>();
  const auto* const found = std::ranges::find(TensorReader::kTypeCodes, code);
  if (found == std::end(TensorReader::kTypeCodes))
    fail("'", name, "' has type ", code, "; F32, F64, I32, I64 and BOOL can be read");
  std::vector<int64_t> extents;
  for (const json& extent : fields.at("shape").get_ref<const json::array_t&>()) {
    extents.push_back(static_cast<int64_t>(natural(extent)));
  }
  const json& offsets = fields.at("data_offsets");
  Entry entry{name, static_cast<DType>(found - TensorReader::kTypeCodes), Shape(extents),
              natural(offsets.at(0)), natural(offsets.at(1))};
  if (entry.end - entry.begin != static_cast<uint64_t>(entry.shape.count() * size_of(entry.dtype))) {
    fail("the offsets of '", name, "' do not fit ", entry.dtype, entry.shape);
  }
  return entry;
}

json parse_header(const std::string& header) {
  return json::parse(header, [](int depth, json::parse_event_t, const json&) {
    if (depth > kDeepestJson) fail("its header is nested too deeply");
    return true;
  });
}

}  // namespace

TensorReader::TensorReader(const std::filesystem::path& path) : source_(path.string()) {
  refuse_special_file(path);
  file_ = open_file(path);
  read_header(std::max<std::streamoff>(file_.seekg(0, std::ios::end).tellg(), 0));
}

TensorReader::TensorReader(std::span<const std::byte> contents)
    : source_("the file in memory"), contents_(contents) {
  read_header(contents.size());
}

void TensorReader::read(const Entry& entry, std::span<std::byte> bytes, int64_t first) {
  if (!fetch(data_start_ + entry.begin + first * size_of(entry.dtype), bytes))
    refuse(text("reading '", entry.name, "' failed"));
  if (entry.dtype == DType::boolean &&
      std::ranges::any_of(bytes, [](std::byte byte) { return byte > std::byte{1}; }))
    refuse(text('\'', entry.name, "' holds a bool that is neither 0 nor 1"));
}

void TensorReader::read_header(uint64_t size) {
  try {
    read_entries(size);
  } catch (const std::exception& error) {
    refuse(std::string_view(error.what()).substr(0, 300));
  }
}

void TensorReader::read_entries(uint64_t size) {
  uint64_t length = 0;
  if (!fetch(0, std::as_writable_bytes(std::span(&length, 1)))) fail("it is too short to have a header");
  if (length > size - sizeof length)
    fail("its header claims ", length, " bytes, but only ", size - sizeof length, " follow");
  if (length > TensorFile::kMaxHeaderBytes)
    fail("its header is over the limit of ", TensorFile::kMaxHeaderBytes, " bytes");
  std::string written(length, '\0');
  if (!fetch(sizeof length, std::as_writable_bytes(std::span(written)))) fail("reading its header failed");
  data_start_ = sizeof length + length;

  const json header = parse_header(written);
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
  if (next != size - data_start_)
    fail("its header describes ", next, " bytes of tensors, but it holds ", size - data_start_);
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
  fail<InputError>(source_, " is not a sound safetensors file: ", cause);
}

}  // namespace pullback
