#include <algorithm>

#include <nlohmann/json.hpp>

#include <pullback/envs/support/spaces_json.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

using nlohmann::json;

/// An infinity is written as null. An image's bounds are all alike, and would not fit in a file's header.
json bounds_of(const std::vector<double>& bounds, bool is_observed) {
  const bool are_alike = is_observed && !bounds.empty() &&
                         std::ranges::adjacent_find(bounds, std::not_equal_to()) == bounds.end();
  return are_alike ? std::vector{bounds[0]} : bounds;
}

json fields_of(const Space& space, bool is_observed) {  // NOLINT(misc-no-recursion)
  using Kind = Space::Kind;
  if (space.kind == Kind::one_hot) return fields_of(space.parts[0], /*is_observed=*/false);
  if (space.kind == Kind::multi_binary) return {{"kind", "multi_binary"}, {"shape", space.shape}};
  if (space.kind == Kind::box) {
    return {{"kind", "box"},
            {"shape", space.shape},
            {"dtype", space.dtype},
            {"low", bounds_of(space.low, is_observed)},
            {"high", bounds_of(space.high, is_observed)}};
  }
  json fields;
  if (space.kind == Kind::parts) {
    fields["kind"] = "parts";
    for (const auto& [name, is_number] : space.keys)
      fields["keys"].push_back(is_number ? json::parse(name) : json(name));
    for (const Space& part : space.parts) fields["parts"].push_back(fields_of(part, is_observed));
    return fields;
  }
  if (space.is_discrete()) {
    fields = {{"kind", "discrete"}, {"n", space.choices}, {"start", static_cast<int64_t>(space.low[0])}};
  } else {
    fields = {{"kind", "multi_discrete"}, {"shape", space.shape}, {"dtype", space.dtype}};
    for (int64_t i = 0; i < space.size(); ++i) {
      fields["n"].push_back(space.alternatives(i));
      fields["start"].push_back(static_cast<int64_t>(space.low[i]));
    }
  }
  if (is_observed) fields["one_hot"] = false;
  return fields;
}

}  // namespace

std::string write_spaces(const Spaces& spaces) {
  json fields{{"version", 1},
              {"observation", fields_of(spaces.observation.unmasked(), true)},
              {"action", fields_of(spaces.action, false)}};
  if (spaces.observation.mask_size() > 0) fields["masked"] = true;
  return fields.dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
}

}  // namespace pullback
