// The library's side of pullback/_own_agent.py.
#include <nanobind/ndarray.h>

#include <pullback/algos/action_head.h>
#include <pullback/algos/encoder.h>
#include <pullback/bindings/python/binding/binding.h>
#include <pullback/envs/support/spaces_json.h>

namespace pullback::python {
namespace {

class OwnAgent final : public Agent {
 public:
  OwnAgent(BatchSpec spec, nb::object adapter) : spec_(std::move(spec)), adapter_(std::move(adapter)) {}
  ~OwnAgent() override {
    const nb::gil_scoped_acquire locked;
    adapter_.reset();
  }

  Tensor act(const Tensor& observations) override {
    return call<Tensor>("act", observations).to(observations.device());
  }
  void observe(const Outcome& outcome) override {
    is_ready_ = call<bool>("observe", outcome.rewards, outcome.terminated, outcome.truncated,
                           outcome.next_observations);
  }
  bool ready() const override { return is_ready_; }
  void update() override {
    call<bool>("update", progress_);
    is_ready_ = false;
  }
  void set_progress(double progress) override { progress_ = progress; }
  int64_t updates() const override { return call<int64_t>("updates"); }

  std::vector<Metric> take_metrics() override {
    std::vector<Metric> metrics;
    for (const auto& [name, value] : call<std::vector<std::pair<std::string, double>>>("take_metrics"))
      metrics.push_back({name, value});
    return metrics;
  }

  Variables learned() const override { return call<Variables>("learned"); }
  Variables state() const override { return learned(); }
  Tensors save_rest() const override { return call<Tensors>("save"); }
  void restore_rest(const Tensors& saved) override { call<bool>("restore", saved); }

  Policy policy() const override {
    const NetworkFactory make = [&] {
      const nb::gil_scoped_acquire locked;
      return network_factory(adapter_.attr("network"));
    }();
    return policy_of(make, learned(), spec_);
  }

 private:
  template <class Result, class... Arguments>
  Result call(const char* name, const Arguments&... arguments) const {
    const nb::gil_scoped_acquire locked;
    return nb::cast<Result>(adapter_.attr(name)(Arguments(arguments)...));
  }

  BatchSpec spec_;
  nb::object adapter_;
  double progress_ = 0;
  bool is_ready_ = false;
};

}  // namespace

Policy policy_of(const NetworkFactory& make, const Tensors& weights, const Spec& spec) {
  const Space observation = spec.observation.flattened();
  const Network network = make("actor", Encoder(observation, /*normalizes=*/false).size(),
                               ActionHead("actor", spec.action).outputs());
  return Policy::snapshot({network, weights, spec.action, false, {}, observation, spec.origin});
}

AgentFactory agent_factory(nb::handle make) {
  using Make = std::function<nb::object(const std::string&, int64_t, uint64_t, const Settings&)>;
  if (make.is_none()) return {};
  return [call = nb::cast<Make>(make)](const BatchSpec& spec, uint64_t seed, const Settings& options) {
    const nb::gil_scoped_acquire locked;
    return std::make_unique<OwnAgent>(
        spec, call(write_spaces({spec.observation, spec.action}), spec.count, seed, options));
  };
}

}  // namespace pullback::python
