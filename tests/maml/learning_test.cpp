#include <pullback/algos/maml/derived.h>
#include <pullback/envs/built_in.h>
#include <pullback/tests/maml/families.h>

namespace pullback::test {
namespace {

TEST(AtLength, MamlLearnsToAdaptWithEitherOuterStepAndEitherKindOfAction) {
  for (const OuterStep outer : {OuterStep::promp, OuterStep::trpo}) {
    for (const Space& action : {Space(Box(1, -1, 1)), Space(Discrete(3))}) {
      Maml maml(lines({action, 0}), {.hidden = {16},
                                     .tasks = 8,
                                     .episodes = 30,
                                     .inner_lr = 0.5,
                                     .outer = outer,
                                     .epochs = 2,
                                     .lr = 1e-2,
                                     .max_kl = 0.03,
                                     .cg_iterations = 5});
      const std::vector<double> untrained = maml.adaptation_curve(200, 1).returns;
      iterate(maml, 40);
      // Standing still, the best that can be done without adapting, earns -2.5.
      EXPECT_LT(untrained[1], -1.9);
      EXPECT_GT(maml.adaptation_curve(200, 1).returns[1], -1.9)
          << kOuterStepNames[static_cast<int>(outer)] << action.choices;
    }
  }
}

TEST(AtLength, MamlLearnsToAdaptWithEveryEstimatorOfSecondOrder) {
  for (const Estimator estimator : {Estimator::original, Estimator::lvc, Estimator::dice, Estimator::emaml}) {
    Maml maml(built_in_environment("Bandit"), {.hidden = {32},
                                               .activation = Activation::relu,
                                               .tasks = 10,
                                               .episodes = 30,
                                               .estimator = estimator,
                                               .inner_lr = 0.1,
                                               .epochs = 1,
                                               .lr = 1e-2,
                                               .kl_weight = 0});
    const double untrained = maml.adaptation_curve(200, 1).returns[1];
    iterate(maml, 300);
    EXPECT_GT(maml.adaptation_curve(200, 1).returns[1], untrained + 0.05)
        << kEstimatorNames[static_cast<int>(estimator)];
  }
}

}  // namespace
}  // namespace pullback::test
