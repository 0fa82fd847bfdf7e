#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/files/safetensors.h>
#include <pullback/engine/files/tensor_reader.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/tensor_file.h>

namespace pullback {
namespace {

using nlohmann::json;
using namespace safetensors;

/// Adds the checksums to a header. `entries` is a JSON object.
std::string sealed_header(const std::string& entries, std::map<std::string, std::string> metadata,
                          uint32_t data_checksum) {
  metadata.erase(kHeaderSumKey);
  metadata[kDataSumKey] = digits_of(data_checksum);
  std::string header = text(kOpening, digits_of(0), "\",", json(metadata).dump().substr(1),
                            entries == "{}" ? "" : ",", entries.substr(1));
  header.resize((header.size() + 7) / 8 * 8, ' ');  // Aligns the data.
  return header.replace(kOpening.size(), kSumDigits, header_sum(header));
}

}  // namespace

TensorFile TensorFile::load(const std::filesystem::path& path) {
  TensorReader reader(path);
  return {read_tensors(reader), reader.metadata};
}

void TensorFile::save(const std::filesystem::path& path) const {
  if (tensors.contains(kMetadataKey)) fail("a tensor cannot be saved as '", kMetadataKey, "'");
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
    fields[name] = {{"dtype", kTypeCodes[static_cast<int>(value.dtype())]},
                    {"shape", std::vector(value.shape().begin(), value.shape().end())},
                    {"data_offsets", {begin, offset}}};
  }
  uint32_t data_sum = 0;
  for_each_tensor([&](std::string_view bytes) { data_sum = checksum(bytes, data_sum); });
  std::string header;
  try {
    header = sealed_header(fields.dump(), metadata, data_sum);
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
