// Release 0.1 stored an MLP's tensors and no graph. This spells its graph out, since tracing one needs the
// engine.
#include <numeric>
#include <utility>

#include <pullback/algos/action_head.h>
#include <pullback/algos/policy/file.h>
#include <pullback/algos/policy/parts.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/support/names.h>

namespace pullback {

namespace {

using kernels::ElementOp;

class MlpReader {
 public:
  using Kind = FrozenNode::Kind;

  explicit MlpReader(TensorReader& file) : file_(file) {}

  Policy read() {
    const std::string &activation = metadata_of(file_, "policy.activation"),
                      &head = metadata_of(file_, "policy.head");
    const ElementOp hidden =
        find_name("activation", activation, {"relu", "tanh"}) == 0 ? ElementOp::relu : ElementOp::tanh;
    const int64_t inputs = shape_of("0.weight")[0];
    Spaces spaces{Box(inputs), {}};
    add({Kind::input, {}, {inputs}});
    if (find_policy_tensor(file_, "observation_shift") != nullptr ||
        find_policy_tensor(file_, "observation_scale") != nullptr) {
      apply(ElementOp::subtract, stored("observation_shift", {inputs}));
      apply(ElementOp::multiply, stored("observation_scale", {inputs}));
      clip({-Standardization::kLimit}, {Standardization::kLimit});
    }
    int64_t width = inputs;
    for (size_t layer = 0;
         layer <= Mlp::kMaxHiddenLayers && find_policy_tensor(file_, text(layer, ".weight")) != nullptr;
         ++layer) {
      if (layer > 0) add({Kind::elementwise, {latest_}, {}, hidden});
      const int64_t depth = std::exchange(width, shape_of(text(layer, ".weight"))[1]);
      add({Kind::matmul, {latest_, stored(text(layer, ".weight"), {depth, width})}, {depth, width}});
      apply(ElementOp::add, stored(text(layer, ".bias"), {width}));
    }
    const bool chooses = find_name("head", head, {"argmax", "clip", "tanh"}) == 0;
    spaces.action = chooses ? Space(Discrete(width))
                            : Box(read_policy_tensor(file_, "action_low", {width}),
                                  read_policy_tensor(file_, "action_high", {width}));
    const std::string origin = take_spaces_of_run(spaces) ? "null" : "";
    if (head == "tanh") add({Kind::elementwise, {latest_}, {}, ElementOp::tanh});
    chooses ? choose(spaces.action) : scale(spaces.action);
    add({Kind::output, {latest_}});
    const std::map<std::string, std::string> description{{"activation", activation}, {"head", head}};
    return Policy(std::make_shared<PolicyParts>(FrozenGraph(std::move(nodes_)), spaces, origin, description));
  }

 private:
  /// Those of a Gymnasium environment were only in a file beside a run's policies. Returns whether there is
  /// one.
  bool take_spaces_of_run(Spaces& spaces) const {
    const std::filesystem::path policy = file_.source(), beside = policy.parent_path() / kSpacesName;
    std::error_code absent;
    if (!is_regular_file(beside, absent) ||
        (policy.filename() != kCheckpointName && policy.filename() != kBestName))
      return false;
    const int64_t choices = spaces.action.choices;
    try {
      spaces = read_spaces(text(open_file(beside).rdbuf()));
    } catch (const InputError& error) {
      fail("in ", beside.string(), ", ", error.what());
    }
    if (spaces.action.choices != choices || spaces.action.kind == Space::Kind::parts)
      fail(beside.string(), " has other actions");
    return true;
  }

  Shape shape_of(const std::string& name) const {
    const TensorReader::Entry* entry = find_policy_tensor(file_, name);
    if (entry == nullptr) fail("it has no tensor 'policy.", name, '\'');
    return entry->shape;
  }

  int64_t add(FrozenNode node) {
    nodes_.push_back(std::move(node));
    return latest_ = std::ssize(nodes_) - 1;
  }

  int64_t constant(std::vector<float> values, const std::string& name = {}, const Shape& shape = {}) {
    nodes_.push_back({.kind = Kind::constant,
                      .attributes = name.empty() ? std::vector{std::ssize(values)}
                                                 : std::vector(shape.begin(), shape.end()),
                      .name = name.empty() ? text(FrozenGraph::kUnnamed, nodes_.size()) : name,
                      .values = std::move(values)});
    return std::ssize(nodes_) - 1;
  }

  int64_t stored(const std::string& name, const Shape& shape) {
    return constant(read_policy_tensor(file_, name, shape), name, shape);
  }
  int64_t apply(ElementOp op, int64_t other) { return add({Kind::elementwise, {latest_, other}, {}, op}); }

  void clip(const std::vector<float>& low, const std::vector<float>& high) {
    apply(ElementOp::maximum, constant(low));
    apply(ElementOp::minimum, constant(high));
  }

  void scale(const Space& action) {
    const ActionScale bounds(action);
    apply(ElementOp::multiply, constant(bounds.radius));
    apply(ElementOp::add, constant(bounds.centre));
    clip(bounds.low, bounds.high);
    if (!action.is_integer()) return;
    apply(ElementOp::add, constant({0.5}));
    add({Kind::elementwise, {latest_}, {}, ElementOp::floor});
  }

  /// The first of the largest outputs has the most alternatives after it.
  void choose(const Space& action) {
    const int64_t outputs = latest_, count = action.choices;
    std::vector<float> following(count);
    std::iota(following.rbegin(), following.rend(), 0.0F);
    add({Kind::check_finite, {outputs}});
    add({Kind::max, {outputs}, {count, 1}});
    add({Kind::view, {latest_}, {0, count, 0}});
    apply(ElementOp::equal, outputs);
    apply(ElementOp::multiply, constant(following));
    add({Kind::max, {latest_}, {count, 1}});
    add({Kind::elementwise,
         {constant({static_cast<float>(action.high[0])}), latest_},
         {},
         ElementOp::subtract});
  }

  TensorReader& file_;
  std::vector<FrozenNode> nodes_;
  int64_t latest_ = 0;
};

}  // namespace

Policy read_mlp_policy(TensorReader& file) { return MlpReader(file).read(); }

}  // namespace pullback
