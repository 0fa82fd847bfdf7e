// A safetensors file is the header's length as eight bytes, a JSON header, and the tensors' bytes end to end.
#include <algorithm>
#include <bit>
#include <utility>

#include <nlohmann/json.hpp>

#include <pullback/engine/files.h>
#include <pullback/engine/node.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/tensor_file.h>

namespace pullback {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::string_view kTypeCodes[] = {"F32", "F64", "I32", "I64", "BOOL"};  // In the order of DType
constexpr const char* kMetadataKey = "__metadata__";
constexpr int kDeepestJson = 3;

struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  uint64_t begin, end;
};

uint64_t natural(const json& number) {
  if (!number.is_number_unsigned())
    fail("a size or offset is not a whole number: ", number.dump().substr(0, 40));
  return std::min<uint64_t>(number.get<uint64_t>(), INT64_MAX);
}

Entry parse_entry(const std::string& name, const json& fields) {
  const auto code = fields.at("dtype").get<std::string>();
  const auto* const found = std::ranges::find(kTypeCodes, code);
  if (found == std::end(kTypeCodes))
    fail("'", name, "' has type ", code, "; F32, F64, I32, I64 and BOOL can be read");
  std::vector<int64_t> extents;
  for (const json& extent : fields.at("shape").get_ref<const json::array_t&>()) {
    extents.push_back(static_cast<int64_t>(natural(extent)));
  }
  const json& offsets = fields.at("data_offsets");
  Entry entry{name, static_cast<DType>(found - kTypeCodes), Shape(extents), natural(offsets.at(0)),
              natural(offsets.at(1))};
  if (entry.end - entry.begin != static_cast<uint64_t>(entry.shape.count() * size_of(entry.dtype))) {
    fail("the offsets of '", name, "' do not fit ", entry.dtype, entry.shape);
  }
  return entry;
}

json read_header(std::istream& in, uint64_t& remaining) {
  uint64_t length = 0;
  if (!in.read(reinterpret_cast<char*>(&length), sizeof length)) fail("it is too short to have a header");
  remaining -= sizeof length;
  if (length > remaining) fail("its header claims ", length, " bytes, but only ", remaining, " follow");
  if (length > TensorFile::kMaxHeaderBytes)
    fail("its header is over the limit of ", TensorFile::kMaxHeaderBytes, " bytes");
  std::string header(length, '\0');
  in.read(header.data(), static_cast<std::streamsize>(length));
  remaining -= length;
  return json::parse(header, [](int depth, json::parse_event_t, const json&) {
    if (depth > kDeepestJson) fail("its header is nested too deeply");
    return true;
  });
}

/// A file whose header has been read and checked. Its tensors are read on demand.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : path_(path) {
    refuse_special_file(path);
    in_ = open_file(path);
    try {
      read_entries(file_size(path));
    } catch (const std::exception& error) {
      refuse(std::string_view(error.what()).substr(0, 300));
    }
  }

  /// The part of a tensor that starts at element `first` and has this shape.
  Tensor read(const Entry& entry, const Shape& shape, int64_t first = 0) {
    Tensor value = zeros(shape, entry.dtype);
    const std::span bytes(static_cast<char*>(value.recycle()), shape.count() * size_of(entry.dtype));
    in_.seekg(data_start_ + static_cast<std::streamoff>(entry.begin) + first * size_of(entry.dtype));
    if (!in_.read(bytes.data(), std::ssize(bytes))) refuse(text("reading '", entry.name, "' failed"));
    if (entry.dtype == DType::boolean &&
        std::ranges::any_of(bytes, [](char byte) { return (byte & ~1) != 0; })) {
      refuse(text('\'', entry.name, "' holds a bool that is neither 0 nor 1"));
    }
    return value;
  }

  std::vector<Entry> entries;
  std::map<std::string, std::string> metadata;

 private:
  void read_entries(uint64_t remaining) {
    const json header = read_header(in_, remaining);
    data_start_ = in_.tellg();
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
    if (next != remaining) fail("its header describes ", next, " bytes of tensors, but it holds ", remaining);
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail<InputError>(path_.string(), " is not a sound safetensors file: ", cause);
  }

  std::filesystem::path path_;
  std::ifstream in_;
  std::streamoff data_start_ = 0;
};

void read_into(Reader& reader, const Entry& entry, const Variable& variable) {
  constexpr int64_t kElementsAtOnce = 1 << 16;
  const Shape& shape = entry.shape;
  const Device device = variable.device();
  if (shape.count() <= kElementsAtOnce) return variable.assign(reader.read(entry, shape).to(device));
  const int64_t width = shape.count(1, shape.rank()), at_once = std::max<int64_t>(kElementsAtOnce / width, 1);
  for (int64_t row = 0; row < shape[0]; row += at_once) {
    const int64_t rows = std::min(at_once, shape[0] - row);
    variable.write_rows(row + arange(rows, DType::int64, device),
                        reader.read(entry, shape.with(0, rows), row * width).to(device));
  }
}

}  // namespace

TensorFile TensorFile::load(const std::filesystem::path& path,
                            const std::function<bool(const std::string&)>& is_wanted) {
  Reader reader(path);
  TensorFile file{.metadata = reader.metadata};
  for (const Entry& entry : reader.entries) {
    if (!is_wanted || is_wanted(entry.name)) file.tensors.add(entry.name, reader.read(entry, entry.shape));
  }
  return file;
}

void TensorFile::load_into(const std::filesystem::path& path, const Variables& variables) {
  Reader reader(path);
  std::erase_if(reader.entries, [&](const Entry& entry) { return !variables.contains(entry.name); });
  std::vector<std::string> found;
  for (const Entry& entry : reader.entries) {
    const Variable& variable = variables[found.emplace_back(entry.name)];
    if (entry.shape == variable.shape() && entry.dtype == variable.dtype()) continue;
    fail('\'', entry.name, "' is ", variable.dtype(), variable.shape(), ", but the file has ", entry.dtype,
         entry.shape);
  }
  std::ranges::sort(found);
  require_same_names("load", variables.names(), found);
  for (const Entry& entry : reader.entries) read_into(reader, entry, variables[entry.name]);
}

void TensorFile::save(const std::filesystem::path& path) const {
  if (tensors.contains(kMetadataKey)) fail("a tensor cannot be saved as '", kMetadataKey, "'");
  // Wider elements go first, which keeps every tensor aligned for readers that map the file.
  std::vector<std::string> order = tensors.names();
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](const auto& name) { return size_of(tensors[name].dtype()); });

  json fields = json::object();
  if (!metadata.empty()) fields[kMetadataKey] = metadata;
  int64_t offset = 0;
  for (const std::string& name : order) {
    const Tensor& value = tensors[name];
    const int64_t begin = std::exchange(offset, offset + value.count() * size_of(value.dtype()));
    fields[name] = {{"dtype", kTypeCodes[static_cast<int>(value.dtype())]},
                    {"shape", std::vector(value.shape().begin(), value.shape().end())},
                    {"data_offsets", {begin, offset}}};
  }
  std::string header;
  try {
    header = fields.dump();
  } catch (const json::type_error&) {
    fail("cannot write ", path.string(), ": names and metadata must be UTF-8");
  }
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = header.size();
  if (length > kMaxHeaderBytes)
    fail("cannot write ", path.string(), ": its header would be over ", kMaxHeaderBytes, " bytes");

  replace_file(path, [&](std::ostream& out) {
    out.write(reinterpret_cast<const char*>(&length), sizeof length) << header;
    for (const std::string& name : order) {
      const Tensor value = stop_gradient(tensors[name]).to(Device::cpu());
      out.write(value.node().data(), static_cast<std::streamsize>(value.node().bytes()));
    }
  });
}

}  // namespace pullback
