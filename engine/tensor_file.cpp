#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/files/tensor_reader.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/tensor_file.h>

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

void read_in_pieces(TensorReader& reader, const Entry& entry, const Variable& variable) {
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

Tensors read_tensors(TensorReader& reader, std::string_view prefix) {
  reader.verify();
  Tensors tensors;
  for (const Entry& entry : reader.entries) {
    if (entry.name.starts_with(prefix))
      tensors.add(entry.name.substr(prefix.size()), read_part(reader, entry, entry.shape));
  }
  return tensors;
}

void read_into(TensorReader& reader, const Variables& variables, const std::string& prefix) {
  reader.verify();
  Variables wanted;
  wanted.add_all(variables, prefix);
  std::vector<Entry> entries = reader.entries;
  std::erase_if(entries, [&](const Entry& entry) { return !wanted.contains(entry.name); });
  std::vector<std::string> found;
  for (const Entry& entry : entries) {
    const Variable& variable = wanted[found.emplace_back(entry.name)];
    if (entry.shape == variable.shape() && entry.dtype == variable.dtype()) continue;
    fail('\'', entry.name, "' is ", variable.dtype(), variable.shape(), ", but the file has ", entry.dtype,
         entry.shape);
  }
  std::ranges::sort(found);
  require_same_names("load", wanted.names(), found);
  for (const Entry& entry : entries) read_in_pieces(reader, entry, wanted[entry.name]);
}

TensorFile TensorFile::load(const std::filesystem::path& path) {
  TensorReader reader(path);
  return {read_tensors(reader), reader.metadata};
}

void TensorFile::save(const std::filesystem::path& path) const {
  if (tensors.contains(TensorReader::kMetadataKey))
    fail("a tensor cannot be saved as '", TensorReader::kMetadataKey, "'");
  // Wider elements go first, which keeps every tensor aligned for readers that map the file.
  std::vector<std::string> order = tensors.names();
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](const auto& name) { return size_of(tensors[name].dtype()); });
  const auto for_each_tensor = [&](const std::function<void(std::string_view)>& take) {
    for (const std::string& name : order) {
      const Tensor value = stop_gradient(tensors[name]).to(Device::cpu());
      take({value.node().data(), value.node().bytes()});
    }
  };

  json fields = json::object();
  int64_t offset = 0;
  for (const std::string& name : order) {
    const Tensor& value = tensors[name];
    const int64_t begin = std::exchange(offset, offset + value.count() * size_of(value.dtype()));
    fields[name] = {{"dtype", TensorReader::kTypeCodes[static_cast<int>(value.dtype())]},
                    {"shape", std::vector(value.shape().begin(), value.shape().end())},
                    {"data_offsets", {begin, offset}}};
  }
  uint32_t data_sum = 0;
  for_each_tensor([&](std::string_view bytes) { data_sum = checksum(bytes, data_sum); });
  std::string header;
  try {
    header = TensorReader::sealed_header(fields.dump(), metadata, data_sum);
  } catch (const json::type_error&) {
    fail("cannot write ", path.string(), ": names and metadata must be UTF-8");
  }
  const uint64_t length = header.size();
  if (length > kMaxHeaderBytes)
    fail("cannot write ", path.string(), ": its header would be over ", kMaxHeaderBytes, " bytes");

  replace_file(path, [&](std::ostream& out) {
    out.write(reinterpret_cast<const char*>(&length), sizeof length) << header;
    for_each_tensor([&](std::string_view bytes) { out << bytes; });
  });
}

}  // namespace pullback
