#include <algorithm>
#include <cmath>

#include <pullback/envs/environment.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

constexpr int64_t kLargestSpace = 1 << 24;  // A float holds every index up to here.

int64_t checked_size(const char* kind, double size) {
  if (size < 1 || size > kLargestSpace)
    fail<InputError>(kind, ": the size must be from 1 to ", kLargestSpace, ", but is ", size);
  return static_cast<int64_t>(size);
}

}  // namespace

int64_t Space::size_of_parts() const {  // NOLINT(misc-no-recursion)
  if (kind == Kind::masked) return parts[0].size() + choices;
  int64_t total = 0;
  for (const Space& part : parts) total += part.size();
  return total;
}

void Space::require_choices(const float* row, const char* what) const {  // NOLINT(misc-no-recursion)
  if (kind == Kind::masked) return parts[0].require_choices(row, what);
  for (size_t i = 0; has_choices() && i < low.size(); ++i) {
    if (row[i] == std::floor(row[i]) && row[i] >= low[i] && row[i] <= high[i]) continue;
    fail<InputError>(what, " must be one of the choices from ", low[i], " to ", high[i], ", but is ", row[i]);
  }
  for (size_t i = 0; kind == Kind::parts && i < parts.size(); row += parts[i++].size())
    parts[i].require_choices(row, what);
}

bool Space::allows(const float* row, const float* action) const noexcept {
  if (kind != Kind::masked) return true;
  const Space& actions = parts[1];
  const float* mask = row + parts[0].size();
  for (int64_t i = 0; i < actions.size(); mask += actions.alternatives(i++)) {
    const bool is_allowed = action != nullptr
                                ? mask[static_cast<int64_t>(action[i] - actions.low[i])] != 0
                                : std::any_of(mask, mask + actions.alternatives(i), std::identity());
    if (!is_allowed) return false;
  }
  return true;
}

Space Space::flattened() const {  // NOLINT(misc-no-recursion)
  Space flat = *this;
  flat.is_flat = true;
  for (Space& part : flat.parts) part = part.flattened();
  return flat;
}

bool Space::has_layout_of(const Space& other) const {  // NOLINT(misc-no-recursion)
  return kind == other.kind && size() == other.size() && keys == other.keys &&
         (!has_choices() || (low == other.low && high == other.high)) &&
         std::ranges::equal(parts, other.parts, &Space::has_layout_of);
}

Box::Box(int64_t size, float lowest, float highest)
    : Box({checked_size("Box", static_cast<double>(size))}, {lowest}, {highest}, "float32") {}

Box::Box(const std::vector<float>& lowest, const std::vector<float>& highest)
    : Box({std::ssize(lowest)}, {lowest.begin(), lowest.end()}, {highest.begin(), highest.end()}, "float32") {
  if (lowest.empty() || lowest.size() != highest.size())
    fail<InputError>("Box: there are ", lowest.size(), " lower and ", highest.size(), " upper bounds");
}

Box::Box(std::vector<int64_t> extents, std::vector<double> lowest, std::vector<double> highest,
         std::string type)
    : Space{.low = std::move(lowest),
            .high = std::move(highest),
            .shape = std::move(extents),
            .dtype = std::move(type)} {
  double count = 1;
  for (const int64_t extent : shape) count *= extent < 0 ? -HUGE_VAL : static_cast<double>(extent);
  const size_t size =
      count == 0 ? 0 : checked_size("Box", std::isfinite(count) ? count : -1);  // A part may be empty.
  if ((low.size() != 1 && low.size() != size) || (high.size() != 1 && high.size() != size))
    fail<InputError>("Box: there are ", low.size(), " lower and ", high.size(), " upper bounds for ", size,
                     " elements");
  for (std::vector<double>* bounds : {&low, &high})
    bounds->resize(size, bounds->empty() ? 0 : double{bounds->front()});
  for (size_t i = 0; i < size; ++i) {
    if (!(low[i] <= high[i]))
      fail<InputError>("Box: element ", i, " has bounds [", low[i], ", ", high[i], "]");
  }
  if (!std::ranges::any_of(
          std::initializer_list<const char*>{"float", "int", "uint", "bool"}, [&](const char* word) {
            return dtype.starts_with(word) &&
                   dtype.find_first_not_of("0123456789", std::string_view(word).size()) == std::string::npos;
          }))
    fail<InputError>("Box: '", dtype.substr(0, 40), "' is not a type such as float32 or uint8");
}

MultiDiscrete::MultiDiscrete(const std::vector<int64_t>& counts, std::vector<int64_t> starts)
    : Space{.kind = Kind::multi_discrete, .shape = {std::ssize(counts)}, .dtype = "int64"} {
  if (starts.empty()) starts.resize(counts.size());
  if (starts.size() != counts.size())
    fail<InputError>("MultiDiscrete: there are ", counts.size(), " counts and ", starts.size(), " starts");
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] < 1 || counts[i] > kLargestSpace)
      fail<InputError>("there must be from 1 to ", kLargestSpace, " choices, but there are ", counts[i]);
    if (starts[i] < -kLargestSpace || starts[i] > kLargestSpace - counts[i])
      fail<InputError>("the choices must lie within ", kLargestSpace, " of 0, but start at ", starts[i]);
    low.push_back(static_cast<double>(starts[i]));
    high.push_back(static_cast<double>(starts[i] + counts[i] - 1));
  }
  checked_size("MultiDiscrete", static_cast<double>(counts.size()));
}

Discrete::Discrete(int64_t count, int64_t start) {
  if (count < 2 || count > kLargestSpace)
    fail<InputError>("Discrete: there must be from 2 to ", kLargestSpace, " choices, but there are ", count);
  Space::operator=(MultiDiscrete({count}, {start}));
  kind = Kind::discrete;
  choices = count;
  shape.clear();
}

MultiBinary::MultiBinary(int64_t count) : Space(Box(count, 0, 1)) { kind = Kind::multi_binary; }

Dict::Dict(const std::vector<std::pair<std::string, Space>>& named) : Space{.kind = Kind::parts} {
  for (const auto& [name, part] : named) {
    if (std::ranges::count(keys, name, &Key::name) > 0)
      fail<InputError>("Dict: there are two parts named '", name, '\'');
    if (part.kind == Kind::masked) fail<InputError>("Dict: only a whole observation can have a mask");
    keys.push_back({name});
    parts.push_back(part);
  }
  checked_size("Dict", static_cast<double>(size()));
}

Tuple::Tuple(const std::vector<Space>& all) : Space{.kind = Kind::parts, .parts = all} {
  for (size_t i = 0; i < all.size(); ++i) keys.push_back({std::to_string(i), /*is_number=*/true});
  if (std::ranges::any_of(all, &Space::mask_size))
    fail<InputError>("Tuple: only a whole observation can have a mask");
  checked_size("Tuple", static_cast<double>(size()));
}

Masked::Masked(const Space& observation, const Space& action)
    : Space{.kind = Kind::masked, .parts = {observation, action}} {
  if (!action.has_choices())
    fail<InputError>("only Discrete, MultiDiscrete and MultiBinary actions can have a mask");
  if (observation.kind == Kind::masked) fail<InputError>("this observation has a mask already");
  double size = 0;
  for (int64_t i = 0; i < action.size(); ++i) size += static_cast<double>(action.alternatives(i));
  choices = checked_size("Masked", size);
}

OneHot::OneHot(Space choices_to_spread) {
  if (!choices_to_spread.has_choices()) fail<InputError>("OneHot: only choices can be one-hot");
  double size = 0;
  for (int64_t i = 0; i < choices_to_spread.size(); ++i)
    size += static_cast<double>(choices_to_spread.alternatives(i));
  Space::operator=(Box(checked_size("OneHot", size), 0, 1));
  kind = Kind::one_hot;
  parts.push_back(std::move(choices_to_spread));
}

void detail::index_outside_space(int64_t index, int64_t size) {
  fail("an environment used element ", index, " of an observation, action or task that its spec() gives ",
       size);
}

}  // namespace pullback
