#include <pullback/envs/environment.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

constexpr int64_t kLargestSpace = 1 << 24;  // A float holds every index up to here.

std::vector<float> repeated(int64_t size, float value) {
  if (size < 1 || size > kLargestSpace)
    fail<InputError>("Box: the size must be from 1 to ", kLargestSpace, ", but is ", size);
  std::vector<float> values(size, value);
  return values;
}

}  // namespace

Box::Box(int64_t size, float lowest, float highest) : Box(repeated(size, lowest), repeated(size, highest)) {}

Box::Box(std::vector<float> lowest, std::vector<float> highest)
    : Space{std::move(lowest), std::move(highest)} {
  if (low.empty() || low.size() != high.size()) {
    fail<InputError>("Box: there are ", low.size(), " lower and ", high.size(), " upper bounds");
  }
  for (size_t i = 0; i < low.size(); ++i) {
    if (!(low[i] <= high[i]))
      fail<InputError>("Box: element ", i, " has bounds [", low[i], ", ", high[i], "]");
  }
}

Discrete::Discrete(int64_t count, int64_t start)
    : Space{
          {static_cast<float>(start)}, {static_cast<float>(start) + (static_cast<float>(count) - 1)}, count} {
  if (count < 2 || count > kLargestSpace) {
    fail<InputError>("Discrete: there must be from 2 to ", kLargestSpace, " choices, but there are ", count);
  }
  if (start < -kLargestSpace || start > kLargestSpace - count)
    fail<InputError>("Discrete: the choices must lie within ", kLargestSpace, " of 0, but start at ", start);
}

void detail::index_outside_space(int64_t index, int64_t size) {
  fail("an environment used element ", index, " of an observation, action or task that its spec() gives ",
       size);
}

}  // namespace pullback
