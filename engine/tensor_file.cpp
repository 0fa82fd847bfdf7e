#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include <pullback/engine/files.h>
#include <pullback/engine/node.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/engine/tensor_reader.h>

namespace pullback {
namespace {

using nlohmann::json;
using Entry = TensorReader::Entry;

/// The part of a tensor that starts at element `first` and has this shape.
Tensor read_part(TensorReader& reader, const Entry& entry, const Shape& shape, int64_t first = 0) {
  Tensor value = zeros(shape, entry.dtype);
  auto* const bytes = static_cast<std::byte*>(value.recycle());
  reader.read(entry, {bytes, value.node().bytes()}, first);
  return value;
}

void read_into(TensorReader& reader, const Entry& entry, const Variable& variable) {
  constexpr int64_t kElementsAtOnce = 1 << 16;
  const Shape& shape = entry.shape;
  const Device device = variable.device();
  if (shape.count() <= kElementsAtOnce) return variable.assign(read_part(reader, entry, shape).to(device));
  const int64_t width = shape.count(1, shape.rank()), at_once = std::max<int64_t>(kElementsAtOnce / width, 1);
  for (int64_t row = 0; row < shape[0]; row += at_once) {
    const int64_t rows = std::min(at_once, shape[0] - row);
    variable.write_rows(row + arange(rows, DType::int64, device),
                        read_part(reader, entry, shape.with(0, rows), row * width).to(device));
  }
}

}  // namespace

TensorFile TensorFile::load(const std::filesystem::path& path,
                            const std::function<bool(const std::string&)>& is_wanted) {
  TensorReader reader(path);
  TensorFile file{.metadata = reader.metadata};
  for (const Entry& entry : reader.entries) {
    if (!is_wanted || is_wanted(entry.name))
      file.tensors.add(entry.name, read_part(reader, entry, entry.shape));
  }
  return file;
}

void TensorFile::load_into(const std::filesystem::path& path, const Variables& variables) {
  TensorReader reader(path);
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
  if (tensors.contains(TensorReader::kMetadataKey))
    fail("a tensor cannot be saved as '", TensorReader::kMetadataKey, "'");
  // Wider elements go first, which keeps every tensor aligned for readers that map the file.
  std::vector<std::string> order = tensors.names();
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](const auto& name) { return size_of(tensors[name].dtype()); });

  json fields = json::object();
  if (!metadata.empty()) fields[TensorReader::kMetadataKey] = metadata;
  int64_t offset = 0;
  for (const std::string& name : order) {
    const Tensor& value = tensors[name];
    const int64_t begin = std::exchange(offset, offset + value.count() * size_of(value.dtype()));
    fields[name] = {{"dtype", TensorReader::kTypeCodes[static_cast<int>(value.dtype())]},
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
