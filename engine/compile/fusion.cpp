#include <algorithm>
#include <map>

#include <pullback/engine/compile/grouping.h>
#include <pullback/engine/compile/passes.h>

namespace pullback::compiler {
namespace {

using kernels::Map;
using kernels::Term;

class SameSizeMaps final : public GroupRule {
 public:
  explicit SameSizeMaps(Device device) : is_host_(device.is_host()) {}

  /// A GPU runs them side by side, which is quicker than one after the other in a single map.
  bool joins_unrelated() const override { return is_host_; }

  int64_t key(const Step& step, int64_t) const override {
    const Map* map = step.as<Map>();
    return map == nullptr ? 0 : map->count;
  }

  bool streams(const Step&, const Step& step, size_t input, int64_t) const override {
    return step.inputs[input].offset == 0 &&
           std::ranges::all_of(step.as<Map>()->terms, [&](const Term& term) {
             return term.input != static_cast<int>(input) || term.layout.is_dense();
           });
  }

  double weight(const Step& step, int streamed) const override {
    int64_t room = -streamed;
    for (const Term& term : step.as<Map>()->terms)
      room += std::max<int64_t>(std::ssize(term.layout.axes()), 1);
    return static_cast<double>(std::max<int64_t>(room, 1)) / Map::kMaxTerms;
  }

 private:
  bool is_host_;
};

template <class T>
int find_or_add(std::vector<T>& items, const T& item) {
  const auto position = static_cast<int>(std::ranges::find(items, item) - items.begin());
  if (position == std::ssize(items)) items.push_back(item);
  return position;
}

Step fuse(const Program& program, const Group& group, const std::vector<bool>& escapes) {
  Map fused{.count = group.key};
  Step result;
  std::map<int, int> term_of_value;
  for (const int index : group.steps) {
    const Step& step = program.steps[index];
    const Map& map = *step.as<Map>();
    std::vector<int> renumbered;
    for (Term term : map.terms) {
      if (term.kind == Term::Kind::load) {
        const Reference& source = step.inputs[term.input];
        if (const auto inside = term_of_value.find(source.value); inside != term_of_value.end()) {
          renumbered.push_back(inside->second);
          continue;
        }
        term.input = find_or_add(result.inputs, source);
      }
      for (int& operand : term.operands) operand = operand < 0 ? operand : renumbered[operand];
      renumbered.push_back(find_or_add(fused.terms, term));
    }
    const Reference& output = step.outputs[0];
    term_of_value[output.value] = renumbered[map.stores[0]];
    if (!escapes[output.value]) continue;
    fused.stores.push_back(term_of_value[output.value]);
    result.outputs.push_back(output);
  }
  fused.inputs = static_cast<int>(result.inputs.size());
  result.kernel = std::move(fused);
  return result;
}

}  // namespace

void fuse_maps(Program& program) {
  const std::vector<Group> groups = group_steps(program, SameSizeMaps(program.device));
  const std::vector<bool> escapes = escaping_values(program, groups);
  std::vector<Step> steps;
  for (const Group& group : groups) {
    steps.push_back(group.steps.size() == 1 ? program.steps[group.steps[0]] : fuse(program, group, escapes));
  }
  program.steps = std::move(steps);
}

}  // namespace pullback::compiler
