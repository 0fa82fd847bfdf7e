// Updates recorded from TeachMyAgent. The top of spdl_updates.json says how, and gives the tolerance.
#include <fstream>

#include <nlohmann/json.hpp>

#include <pullback/algos/spdl.h>
#include <pullback/algos/spdl/resolve.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Json = nlohmann::json;

Json recorded_cases() {
  Json cases = Json::parse(std::ifstream(SPDL_UPDATES))["cases"];
  EXPECT_EQ(cases.size(), 8);
  return cases;
}

std::vector<double> flat(const Json& item) {
  if (!item.is_array()) return item.is_null() ? std::vector<double>() : std::vector{item.get<double>()};
  std::vector<double> numbers;
  for (const Json& part : item) std::ranges::copy(flat(part), std::back_inserter(numbers));
  return numbers;
}

testing::AssertionResult matches(const Tensor& actual, const Json& recorded) {
  const Tensor expected = tensor(flat(recorded));
  if (max(abs(reshape(actual, expected.shape()) - expected)).item() <=
      1e-8 * std::max(1.0, max(abs(expected)).item()))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual << " is not " << expected;
}

TaskBounds wide_bounds(const Json& in) {
  return {std::vector(in["dim"].get<size_t>(), -1e3), std::vector(in["dim"].get<size_t>(), 1e3)};
}

SpdlOptions options_of(const Json& in) {
  const auto gaussian = [&](const char* weights, const char* covariance) {
    std::vector<double> centre = flat(in[weights]);
    centre.resize(in["dim"]);
    return TaskDistribution{centre, flat(in[covariance])};
  };
  return {.initial = gaussian("weights_before", "covariance_before"),
          .target = gaussian("target_weights", "target_covariance"),
          .update_frequency = 1,
          .update_offset = 0,
          .alpha = {in["alpha_offset"], in["zeta"]},
          .use_avg_performance = in["use_avg_performance"],
          .max_kl = in["max_kl"],
          .std_lower_bound = flat(in["std_lower_bound"]),
          .kl_threshold =
              in["kl_threshold"].is_null() ? std::nullopt : std::optional(in["kl_threshold"].get<double>()),
          .cg_iterations = in["cg"]["n_epochs_cg"],
          .backtracks = in["cg"]["n_epochs_line_search"],
          .cg_damping = in["cg"]["cg_damping"],
          .cg_tolerance = in["cg"]["cg_residual_tol"],
          .reference = true};
}

SpdlBatch batch_of(const Json& in) {
  const Tensor tasks = reshape(tensor(flat(in["contexts"])), {-1, in["dim"]});
  return {tasks, FullGaussian(tensor(flat(in["weights_before"]))).log_prob(tasks), tensor(flat(in["values"])),
          tensor(flat(in["target_weights"])), tensor(in["alpha"].get<double>())};
}

TEST(SpdlReference, EveryStageOfAStepMatches) {
  for (const Json& recorded : recorded_cases()) {
    SCOPED_TRACE(recorded["name"].get<std::string>());
    const Json &in = recorded["inputs"], &out = recorded["outputs"];
    const Tensor before = tensor(flat(in["weights_before"]));
    const Tensors terms = spdl_objective(before, batch_of(in));
    EXPECT_TRUE(matches(terms["objective"], out["loss"]));
    EXPECT_TRUE(matches(terms["target_kl"], out["kl_to_target_before"]));

    const auto [after, gradient, search] =
        spdl_optimizer(options_of(in), wide_bounds(in)).step(before, batch_of(in));
    EXPECT_TRUE(matches(gradient, out["gradient"]));
    EXPECT_TRUE(matches(search.direction.solution, out["cg_direction"]));
    EXPECT_EQ(search.direction.iterations, out["cg_iterations"].get<int64_t>());
    ASSERT_EQ(search.trials.size(), out["line_search"].size());
    for (size_t i = 0; i < search.trials.size(); ++i) {
      EXPECT_TRUE(matches(tensor(search.trials[i].objective), out["line_search"][i]["loss"]));
      EXPECT_TRUE(matches(tensor(search.trials[i].kl), out["line_search"][i]["kl_old_new"]));
    }
    EXPECT_TRUE(matches(before + search.step, out["weights_after_line_search"]));
    EXPECT_TRUE(matches(after, out["weights_after"]));
  }
}

TEST(SpdlReference, CorrectedModeTakesTheTextbookDirection) {
  for (const Json& recorded : recorded_cases()) {
    const Json& in = recorded["inputs"];
    SpdlOptions options = options_of(in);
    options.reference = false;
    const auto result =
        spdl_optimizer(options, wide_bounds(in)).step(tensor(flat(in["weights_before"])), batch_of(in));
    EXPECT_TRUE(
        matches(result.search.direction.solution, recorded["variants"]["textbook_cg"]["cg_direction"]))
        << recorded["name"].get<std::string>();
  }
}

TEST(SpdlReference, TheWholeTeacherMatches) {
  for (const Json& recorded : recorded_cases()) {
    SCOPED_TRACE(recorded["name"].get<std::string>());
    const Json &in = recorded["inputs"], &out = recorded["outputs"];
    SelfPacedTeacher teacher(wide_bounds(in), options_of(in));
    EXPECT_TRUE(matches(teacher.distribution().weights(), in["weights_before"]));
    teacher.value_estimator = [](const Tensor& states) { return squeeze(states, 1); };
    const auto play = [&](const Json& task, double value) {
      teacher.record_initial_state({value}, 0);
      teacher.record_reward(in["avg_performance"].is_null() ? 0 : in["avg_performance"].get<double>(), 0);
      teacher.episodic_update(flat(task), 0);
    };
    for (int64_t earlier = 1; earlier < in["iteration"].get<int64_t>(); ++earlier) {
      play(in["contexts"][0], 0);
      teacher.update_if_due();
      teacher.set_weights(tensor(flat(in["weights_before"])));
    }

    for (size_t i = 0; i < in["values"].size(); ++i) play(in["contexts"][i], in["values"][i]);
    EXPECT_EQ(teacher.update_if_due(),
              out["status"] == "accepted" ? SpdlUpdate::Result::moved : SpdlUpdate::Result::rejected);
    const SpdlUpdate& entry = teacher.history().back();
    EXPECT_TRUE(matches(teacher.distribution().weights(), out["weights_after"]));
    EXPECT_TRUE(matches(tensor(entry.alpha), in["alpha"]));
    EXPECT_TRUE(matches(tensor(entry.covariance), out["covariance_after"]));
    EXPECT_TRUE(matches(tensor(entry.teacher_kl), out["kl_old_new"]));
    EXPECT_TRUE(matches(tensor(entry.target_kl), out["kl_to_target"]));
  }
}

}  // namespace
}  // namespace pullback::test
