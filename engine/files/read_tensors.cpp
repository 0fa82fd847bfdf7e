#include <algorithm>
#include <cstring>

#include <pullback/engine/files/read_tensors.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>

namespace pullback {
namespace {

using Entry = TensorReader::Entry;

/// The part of a tensor that starts at element `first` and has this shape.
Tensor read_part(TensorReader& reader, const Entry& entry, const Shape& shape, int64_t first = 0) {
  Tensor value = zeros(shape, entry.dtype);
  auto* const bytes = static_cast<std::byte*>(recycle(value));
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
    const Tensor piece = read_part(reader, entry, shape.with(0, rows), row * width);
    // Rows that were never filled then go on taking no room.
    const char* const present = detail::live(variable).node().data() + row * width * size_of(entry.dtype);
    if (device.is_host() && std::memcmp(present, piece.node().data(), piece.node().bytes()) == 0) continue;
    variable.write_rows(row + arange(rows, DType::int64, device), piece.to(device));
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

}  // namespace pullback
