#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include <pullback/engine/files/npy.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

std::string next(std::istream& in, size_t size) {
  std::string bytes(size, '\0');
  if (!in.read(bytes.data(), std::ssize(bytes))) fail<InputError>("it ends early");
  return bytes;
}

template <class T>
T from(const std::string& bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

/// What follows a key of the header, which is a Python dict.
std::istringstream value_of(const std::string& header, const std::string& key) {
  const size_t at = header.find('\'' + key + "':");
  if (at == std::string::npos) fail<InputError>("its header has no ", key);
  return std::istringstream(header.substr(at + key.size() + 3));
}

double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size =
      exponent == 31 ? NAN : std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -size : size;
}

double number_from(const std::string& bytes, char kind) {
  if (kind == 'u') return static_cast<double>(from<uint64_t>(bytes));
  if (const size_t unused = 64 - 8 * bytes.size(); kind == 'i')
    return static_cast<double>(from<int64_t>(bytes) << unused >> unused);
  if (bytes.size() == 2) return from_half(from<uint16_t>(bytes));
  if (bytes.size() == 4) return from<float>(bytes);
  return bytes.size() == 8 ? from<double>(bytes) : static_cast<double>(from<long double>(bytes));
}

}  // namespace

std::vector<double> read_npy(std::istream& in, int64_t count) {
  constexpr uint32_t kLongestHeader = 1 << 20;
  if (next(in, kMagic.size()) != kMagic) fail<InputError>("it is not a .npy file");
  const int version = static_cast<unsigned char>(next(in, 2)[0]);
  if (version < 1 || version > 3)
    fail<InputError>("it is a .npy file of version ", version, ", and not 1 to 3");
  const std::string header =
      next(in, std::min(from<uint32_t>(next(in, version == 1 ? 2 : 4)), kLongestHeader));

  char mark = 0, order = 0, kind = 0;
  size_t size = 0;
  value_of(header, "descr") >> mark >> order >> kind >> size;
  const bool is_float = kind == 'f' && size >= 2 && size <= sizeof(long double);
  if (!std::has_single_bit(size) || !(is_float || ((kind == 'i' || kind == 'u') && size <= 8)))
    fail<InputError>("it holds neither floats nor integers");

  std::istringstream shape = value_of(header, "shape");
  std::vector<int64_t> extents;
  for (int64_t extent = 0; shape >> mark && mark != ')' && shape >> extent;) {
    if (extent != 1) extents.push_back(extent);
  }
  if (extents != std::vector{count}) fail<InputError>("it does not hold a vector of ", count, " weights");

  std::vector<double> values(count);
  for (double& value : values) {
    std::string bytes = next(in, size);
    if (order == '>') std::ranges::reverse(bytes);
    value = number_from(bytes, kind);
  }
  return values;
}

void write_npy(std::ostream& out, const std::vector<float>& values) {
  constexpr size_t kHeaderBytes = 118;  // Brings the data to a multiple of 64 bytes
  std::string header = text("{'descr': '<f4', 'fortran_order': False, 'shape': (", values.size(), ",), }");
  header.resize(kHeaderBytes - 1, ' ');
  out << kMagic << '\1' << '\0' << static_cast<char>(kHeaderBytes) << '\0' << header << '\n';
  out.write(reinterpret_cast<const char*>(values.data()),
            std::ssize(values) * std::streamsize{sizeof(float)});
}

}  // namespace pullback
