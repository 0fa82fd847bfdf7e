#include <pullback/engine/ranks/message.h>

namespace pullback {
namespace {

struct TensorHeading {
  DType dtype = DType::float32;
  bool is_on_host = true;
  std::uint8_t rank = 0;
};

}  // namespace

void MessageWriter::operator()(const std::string& words) {
  (*this)(words.size());
  bytes_ += words;
}

void MessageWriter::operator()(const Tensors& tensors) {
  (*this)(tensors.size());
  for (const auto& [name, value] : tensors) {
    (*this)(name);
    (*this)(TensorHeading{value.dtype(), value.device().is_host(), static_cast<std::uint8_t>(value.rank())});
    (*this)(std::span(value.shape().begin(), value.shape().end()));
    const size_t start = bytes_.size();
    bytes_.resize(start + value.count() * size_of(value.dtype()));
    value.copy_to(bytes_.data() + start, value.dtype());
  }
}

void MessageReader::operator()(std::string& words) {
  size_t length = 0;
  (*this)(length);
  words = next(length);
}

void MessageReader::operator()(Tensors& tensors) {
  size_t count = 0;
  for ((*this)(count); count > 0; --count) {
    std::string name;
    TensorHeading heading;
    (*this)(name);
    (*this)(heading);
    std::vector<int64_t> extents(heading.rank);
    (*this)(std::span(extents));
    const Shape shape(extents);
    tensors.add(name, Tensor(next(shape.count() * size_of(heading.dtype)).data(), shape, heading.dtype,
                             heading.is_on_host ? Device::cpu() : device_));
  }
}

std::string_view MessageReader::next(size_t count) {
  if (count > bytes_.size()) fail("another rank's message ends early; all ranks must be set up alike");
  const std::string_view part = bytes_.substr(0, count);
  bytes_.remove_prefix(count);
  return part;
}

}  // namespace pullback
