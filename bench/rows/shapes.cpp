#include <algorithm>
#include <charconv>
#include <numeric>

#include <pullback/bench/rows/shapes.h>
#include <pullback/engine/support/names.h>
#include <pullback/nn/optimizers.h>

namespace pullback::bench {
namespace {

// The checks are plain loops in double or long double, which sets these limits.
constexpr int64_t kMostElements = 1 << 26, kMostMultiplyAdds = int64_t{1} << 36, kMostUnits = 1 << 14;

std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = whole.find(separator)) != whole.npos; whole.remove_prefix(end + 1))
    parts.push_back(whole.substr(0, end));
  parts.push_back(whole);
  return parts;
}

int64_t parse_size(std::string_view digits, int64_t most = kMostElements) {
  int64_t size = 0;
  const char *const begin = std::to_address(digits.begin()), *const end = begin + digits.size();
  if (std::from_chars(begin, end, size).ptr != end || size < 1 || size > most)
    fail<InputError>('\'', digits, "' is not a whole number from 1 to ", most);
  return size;
}

void require_checkable(const GemmShape& shape) {
  const auto [m, n, k] = shape;
  if (std::max({m * n, m * k, k * n}) > kMostElements || m * n * k > kMostMultiplyAdds)
    fail<InputError>("a matrix may have at most 2^26 elements, and a product 2^36 multiply-adds");
}

GemmShape parse_gemm(std::string_view value) {
  const auto parts = split(value, 'x');
  if (parts.size() != 3) fail<InputError>("it needs three sizes, as in 256x64x64");
  const GemmShape shape{parse_size(parts[0]), parse_size(parts[1]), parse_size(parts[2])};
  require_checkable(shape);
  return shape;
}

NetworkShape parse_network(std::string_view value) {
  const auto parts = split(value, '/');
  if (parts.size() != 3 || parts[0].find('-') == value.npos)
    fail<InputError>("it needs sizes, an activation and rows, as in 3-64-64-1/relu/256");
  NetworkShape shape{
      {}, find_value<Activation>("activation", parts[1], kActivationNames), parse_size(parts[2])};
  for (const std::string_view size : split(parts[0], '-')) {
    const int64_t width = parse_size(size, kMostUnits);
    if (!shape.sizes.empty()) require_checkable({shape.rows, width, shape.sizes.back()});
    shape.sizes.push_back(width);
  }
  if (std::reduce(shape.sizes.begin(), shape.sizes.end()) > kMostUnits)
    fail<InputError>("a network may have at most ", kMostUnits, " units");
  return shape;
}

}  // namespace

std::string NetworkShape::name() const {
  std::vector<std::string> parts;
  for (const int64_t size : sizes) parts.push_back(text(size));
  return text(join(parts, "-"), '/', name_of(activation), '/', rows);
}

Shapes Shapes::defaults(Device device) {
  const bool is_host = device.is_host();
  const int64_t rows = is_host ? 256 : 32768, side = is_host ? 512 : 2048;
  Shapes shapes{.gemms = {{4, 64, 64},
                          {rows, 64, 3},
                          {rows, 1, 64},
                          {rows, 64, 64},
                          {64, 64, rows},
                          {rows, 256, 256},
                          {1024, 1024, 1024}},
                .ladders = {{rows, 64, 64}, {side, side, side}},
                .elements = {4096, is_host ? 1 << 22 : 1 << 24},
                .envs = {is_host ? 4 : 4096},
                .has_fixed_rows = true};
  for (const char* network : {"3-64-64-1/relu/256", "3-64-64-1/relu/8192"})
    shapes.ablations.push_back(parse_network(network));
  // Neighbours of the usual shapes, where a cliff would show.
  for (const char* network : {"3-64-64-1/tanh/256", "3-64-64-1/relu/64", "3-48-48-1/relu/256",
                              "3-100-100-1/relu/256", "3-256-256-1/relu/256", "3-400-400-1/relu/256"})
    shapes.updates.push_back(parse_network(network));
  for (const Activation activation : {Activation::tanh, Activation::relu}) {
    shapes.policies.insert(shapes.policies.end(), {{{3, 64, 64, 1}, activation, 1},
                                                   {{24, 64, 64, 4}, activation, 1},
                                                   {{24, 64, 64, 4}, activation, 64},
                                                   {{24, 256, 256, 4}, activation, 1}});
  }
  return shapes;
}

const char* const Shapes::kHelp =
    R"(Your own shapes take the place of all the usual ones. Each flag may be repeated.
  --gemm=MxNxK                    Gemm, for a result of M by N
  --ladder=MxNxK                  Ladder
  --elements=N                    Map, Fused, Adam, Reduce, Random and the other kernels
  --envs=N                        Env
  --network=3-64-64-1/relu/256    Update and PolicyAct: sizes, activation and rows
)";

void Shapes::add_flag(std::string_view flag) try {
  const std::string_view name = split(flag, '=')[0],
                         value = flag.substr(std::min(name.size() + 1, flag.size()));
  switch (find_name("flag", name, {"--gemm", "--ladder", "--elements", "--envs", "--network"})) {
    case 0: return gemms.push_back(parse_gemm(value));
    case 1: return ladders.push_back(parse_gemm(value));
    case 2: return elements.push_back(parse_size(value));
    case 3: return envs.push_back(parse_size(value, 1 << 14));
    default: ablations.push_back(policies.emplace_back(parse_network(value)));
  }
} catch (const Error& error) {
  fail<InputError>(flag, ": ", error.what());
}

}  // namespace pullback::bench
