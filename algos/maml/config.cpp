#include <pullback/algos/maml.h>
#include <pullback/algos/maml/derived.h>
#include <pullback/algos/registry.h>

namespace pullback {

namespace {

class MamlConfig final : public AlgorithmConfig {
 public:
  std::vector<Option> declare() override { return options_.declare(); }
  std::shared_ptr<Algorithm> build(const RunContext& context) const override { return make(context); }

  /// Adapts to a held-out task for each episode. The mean return is that after as many steps as were trained.
  Evaluation evaluate(const RunContext& context, const TrainedRun& run,
                      EvaluateOptions options) const override {
    const std::shared_ptr<Maml> maml = make(context);
    run.load_into(*maml);
    const AdaptationCurve curve =
        maml->adaptation_curve(options.episodes, test_steps(options_), options.seed);
    const int64_t trained = options_.inner_steps;
    return {options.episodes,
            curve.returns[trained],
            curve.return_stds[trained],
            curve.lengths[trained],
            {{"return_after_steps", tensor(curve.returns)}}};
  }

  std::unique_ptr<Agent> make_agent(const BatchSpec& /*spec*/, const RunContext& /*context*/) const override {
    fail<InputError>("a meta-learner samples only while it adapts to a task");
  }

 private:
  std::shared_ptr<Maml> make(const RunContext& context) const {
    auto maml = std::make_shared<Maml>(context.environment, in_context(options_, context));
    maml->use_threads(context.threads);
    return maml;
  }

  MamlOptions options_;
};

}  // namespace

NamedAlgorithm maml_algorithm() {
  return {"maml", "meta-learning of weights that adapt in a few steps, for environments with tasks",
          [] { return std::make_unique<MamlConfig>(); }, /*needs_tasks=*/true};
}

}  // namespace pullback
