// An MDP so small that every expectation is an exact sum over its trajectories.
#include <fstream>
#include <iomanip>

#include <nlohmann/json.hpp>

#include <pullback/algos/maml/derived.h>
#include <pullback/algos/maml/objective.h>
#include <pullback/autodiff/derivatives.h>
#include <pullback/engine/compile.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

constexpr double kTolerance = 1e-10;
constexpr int64_t kHorizon = 3, kPaths = 216;
constexpr std::pair<Estimator, const char*> kEstimators[] = {{Estimator::first_order, "first_order"},
                                                             {Estimator::original, "log"},
                                                             {Estimator::lvc, "lvc"},
                                                             {Estimator::dice, "dice"},
                                                             {Estimator::emaml, "emaml"}};

const nlohmann::json& oracle() {
  static const auto parsed =
      nlohmann::json::parse(std::ifstream(PROJECT_FOLDER "/tests/maml/tabular_mdp.json"));
  return parsed;
}

Tensor numbers(const nlohmann::json& nested) {
  if (!nested[0].is_array()) return tensor(nested.get<std::vector<double>>());
  std::vector<Tensor> rows;
  for (const auto& row : nested) rows.push_back(numbers(row));
  return stack(rows, 0);
}

Tensors tracked(const char* name = "theta", const nlohmann::json& from = oracle()) {
  return {{"theta", numbers(from[name]).requires_grad()}};
}

std::unique_ptr<Distribution> table_policy(const Tensors& weights, const Tensor& states) {
  return std::make_unique<Categorical>(take(reshape(weights["theta"], {2, 3}), states, 0));
}

MamlObjective objective(Estimator estimator, double kl_weight = 0) {
  return {table_policy,
          {.estimator = estimator,
           .inner_lr = oracle()["alpha"],
           .clip = oracle()["promp"]["epsilon"],
           .kl_weight = kl_weight}};
}

/// All the trajectories of a task, as [step, path].
struct Paths {
  Tensor states, actions, to_go, baselines;
  Tensor chances;  ///< Of each path's states, given its actions

  explicit Paths(int task) {
    const nlohmann::json& mdp = oracle()["mdp"];
    std::vector<int64_t> s, a;
    std::vector<double> g, b, p;
    for (int path = 0; path < kPaths; ++path) {
      double chance = 0;
      for (int t = 0, digits = path; t < kHorizon; ++t, digits /= 6) {
        const int state = digits % 6 / 3, action = digits % 3;
        chance = t == 0 ? mdp["initial"][state].get<double>()
                        : chance * mdp["transition"][s.back()][a.back()][state].get<double>();
        const double discount = std::pow(mdp["gamma"].get<double>(), t);
        s.push_back(state);
        a.push_back(action);
        b.push_back(discount * mdp["baseline"][state].get<double>());
        g.push_back(0);
        for (int earlier = 0; earlier <= t; ++earlier)
          g[path * kHorizon + earlier] += discount * mdp["reward"][task][state][action].get<double>();
      }
      p.push_back(chance);
    }
    const auto by_step = [](const auto& elements) { return transpose(tensor(elements, {kPaths, kHorizon})); };
    states = by_step(s), actions = by_step(a), to_go = by_step(g), baselines = by_step(b),
    chances = tensor(p);
  }

  Tensor log_probs(const Tensors& player) const {
    return stop_gradient(table_policy(player, states)->log_prob(actions));
  }
  Tensor probabilities(const Tensors& player) const { return chances * exp(sum(log_probs(player), 0)); }

  /// The chosen paths, each with its share.
  Trajectories batch(const Tensors& player, const Tensor& chosen, const Tensor& step_weights,
                     bool with_baseline = false) const {
    const auto columns = [&](const Tensor& all) { return take(all, chosen, 1); };
    const Tensor returns = columns(to_go);
    return {.observations = reshape(columns(states), {-1}),
            .actions = reshape(columns(actions), {-1}),
            .log_probs = columns(log_probs(player)),
            .advantages = with_baseline ? returns - columns(baselines) : returns,
            .step_weights = broadcast_to(step_weights, returns.shape()),
            .excess_return = sum(step_weights * returns[0]),
            .player = {{"theta", stop_gradient(player["theta"])}}};
  }

  /// An infinite batch.
  Trajectories expectation(const Tensors& player, bool with_baseline = false) const {
    return batch(player, arange(kPaths), probabilities(player), with_baseline);
  }

  std::vector<Trajectories> before_and_after(const MamlObjective& maml, const Trajectories& before,
                                             const Tensors& theta) const {
    return {before, expectation(maml.inner_step(theta, before, oracle()["alpha"].get<double>()).weights)};
  }

  Tensor meta_gradient(const MamlObjective& maml, const Trajectories& before, const Tensors& theta) const {
    return -grad(maml.meta_loss(theta, before_and_after(maml, before, theta))["loss"], theta["theta"]);
  }
};

Tensor infinite_batch_gradient(Estimator estimator) {
  const Tensors theta = tracked();
  const auto of = [&](const Paths& paths) {
    return paths.meta_gradient(objective(estimator), paths.expectation(theta), theta);
  };
  return (of(Paths(0)) + of(Paths(1))) / 2;
}

/// The expectation over every batch of one or two episodes.
Tensor finite_batch_gradient(Estimator estimator, int64_t episodes) {
  const MamlObjective maml = objective(estimator);
  const Tensor theta = numbers(oracle()["theta"]);
  const Variable total(zeros_like(theta));
  for (const Paths& paths : {Paths(0), Paths(1)}) {
    const Tensor probabilities = paths.probabilities({{"theta", theta}});
    auto add = compile([&](const Tensors& weights, const Tensor& chosen, int orderings) {
      const Trajectories before =
          paths.batch(weights, chosen, full({episodes}, 1.0 / static_cast<double>(episodes), DType::float64));
      const Tensor chance = orderings * exp(sum(log(take(probabilities, chosen, 0))));
      total.assign(total + chance * paths.meta_gradient(maml, before, weights));
    });
    const Tensors weights{{"theta", theta}};
    for (int64_t first = 0; first < kPaths; ++first) {
      if (episodes == 1) add(weights, tensor({first}), 1);
      for (int64_t second = first; episodes == 2 && second < kPaths; ++second)
        add(weights, tensor({first, second}), first == second ? 1 : 2);
    }
  }
  return total / 2;
}

std::string relative_error(const Tensor& estimate, const nlohmann::json& exact) {
  const double error = sqrt(sum(square(estimate - numbers(exact))) / sum(square(numbers(exact)))).item();
  return error < kTolerance ? "exact" : text(std::fixed, std::setprecision(2), error);
}

TEST(TabularMdp, InnerLossesShareAGradientAndDifferInTheirHessians) {
  const Tensors theta = tracked();
  for (const int task : {0, 1}) {
    for (const auto& [estimator, name] : std::span(kEstimators).subspan(1, 3)) {
      for (const bool with_baseline : {false, true}) {
        const auto& expected =
            oracle()["tasks"][task]["surrogates"][text(name, with_baseline ? "_baseline" : "")];
        const Tensor gain =
            -objective(estimator).inner_loss(theta, Paths(task).expectation(theta, with_baseline));
        EXPECT_TRUE(all_close(grad(gain, theta["theta"]), numbers(expected["expected_gradient"]), kTolerance))
            << name;
        EXPECT_TRUE(
            all_close(hessian(gain, theta["theta"]), numbers(expected["expected_hessian"]), kTolerance))
            << name;
      }
    }
  }
}

TEST(TabularMdp, MetaGradientsOfAnInfiniteBatch) {
  const auto& expected = oracle()["infinite_batch"]["estimators"];
  for (const auto& [estimator, name] : std::span(kEstimators).first(4))
    EXPECT_TRUE(all_close(infinite_batch_gradient(estimator),
                          numbers(expected[name]["expected_meta_gradient"]), kTolerance))
        << name;
}

TEST(TabularMdp, MetaGradientsOfOneEpisode) {
  const auto& expected = oracle()["finite_batch"]["N=1"]["estimators"];
  for (const auto& [estimator, name] : kEstimators)
    EXPECT_TRUE(all_close(finite_batch_gradient(estimator, 1),
                          numbers(expected[name]["expected_meta_gradient"]), kTolerance))
        << name;
}

TEST(AtLength, MetaGradientsOfTwoEpisodesAndTheTableInTheDocs) {
  const auto &infinite = oracle()["infinite_batch"], &one = oracle()["finite_batch"]["N=1"],
             &two = oracle()["finite_batch"]["N=2"];
  const std::string page = contents(PROJECT_FOLDER "/docs/maml.md");
  for (const auto& [estimator, name] : kEstimators) {
    const Tensor of_two = finite_batch_gradient(estimator, 2);
    EXPECT_TRUE(all_close(of_two, numbers(two["estimators"][name]["expected_meta_gradient"]), kTolerance))
        << name;

    // E-MAML's term is a sum over episodes, which has no limit as they grow in number.
    const std::string row =
        text("| `", kEstimatorNames[static_cast<int>(estimator)], "` | ",
             estimator == Estimator::emaml
                 ? "n/a"
                 : relative_error(infinite_batch_gradient(estimator), infinite["exact_meta_gradient"]),
             " | ", relative_error(finite_batch_gradient(estimator, 1), one["exact_meta_gradient"]), " | ",
             relative_error(of_two, two["exact_meta_gradient"]), " |");
    EXPECT_NE(page.find(row), std::string::npos) << row;
  }
}

TEST(TabularMdp, PrompAwayFromWhereItSampled) {
  const auto& expected = oracle()["promp"];
  const MamlObjective maml = objective(Estimator::lvc, expected["eta"]);
  const Tensors theta = tracked(), x = tracked("x", expected);
  const auto loss = [&](const Paths& paths) {
    return maml.meta_loss(x, paths.before_and_after(maml, paths.expectation(theta), theta))["loss"];
  };
  const Tensor gain = -(loss(Paths(0)) + loss(Paths(1))) / 2;
  EXPECT_NEAR(gain.item(), expected["objective"].get<double>(), kTolerance);
  EXPECT_TRUE(all_close(grad(gain, x["theta"]), numbers(expected["gradient"]), kTolerance));
}

}  // namespace
}  // namespace pullback::test
