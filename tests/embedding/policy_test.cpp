#include <algorithm>
#include <random>

#include <pullback/algos/policy.h>
#include <pullback/tests/runs/random_policy.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/allocations.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Status = Policy::Status;
using PolicyFiles = InScratchFolder;

static_assert(noexcept(std::declval<const Policy&>().act({}, {})));

std::vector<float> draws(std::mt19937& random, int64_t count, float limit) {
  std::vector<float> drawn(count);
  for (float& value : drawn) value = std::uniform_real_distribution(-limit, limit)(random);
  return drawn;
}

/// The bits of `variant` choose the activation, the standardisation and the head.
PlainPolicy random_parts(std::mt19937& random, const std::vector<int64_t>& sizes, unsigned variant = 0) {
  const unsigned head = variant / 4 % 4;
  PlainPolicy parts{.layers = {},
                    .activation = variant % 2 == 0 ? Activation::relu : Activation::tanh,
                    .action = head == 0                       ? Space(Box(sizes.back()))
                              : head == 3 && sizes.back() > 1 ? Space(Discrete(sizes.back()))
                                                              : Space(Box(sizes.back(), 2, 10)),
                    .squashes = head == 2};
  for (size_t i = 1; i < sizes.size(); ++i) {
    const float limit = 2 / std::sqrt(static_cast<float>(sizes[i - 1]));
    parts.layers.push_back({draws(random, sizes[i - 1] * sizes[i], limit), draws(random, sizes[i], 1)});
  }
  if (variant / 2 % 2 == 1)
    parts.shift = draws(random, sizes[0], 1), parts.scale = draws(random, sizes[0], 8);
  return parts;
}

/// The definition, in float64 and plain loops.
std::vector<double> plain_actions(const PlainPolicy& parts, std::span<const float> observations,
                                  size_t width) {
  std::vector<double> actions;
  for (size_t start = 0; start < observations.size(); start += width) {
    std::vector<double> x(&observations[start], &observations[start] + width);
    for (size_t i = 0; i < parts.shift.size(); ++i)
      x[i] = std::clamp((x[i] - parts.shift[i]) * parts.scale[i], -10.0, 10.0);
    for (const PlainPolicy::Layer& layer : parts.layers) {
      std::vector<double> y(layer.bias.begin(), layer.bias.end());
      for (size_t at = 0; at < layer.weight.size(); ++at)
        y[at % y.size()] += x[at / y.size()] * layer.weight[at];
      for (size_t j = 0; j < y.size() && &layer != &parts.layers.back(); ++j)
        y[j] = parts.activation == Activation::relu ? std::max(y[j], 0.0) : std::tanh(y[j]);
      x = y;
    }
    if (parts.action.is_discrete()) {
      actions.push_back(static_cast<double>(std::ranges::max_element(x) - x.begin()));
      continue;
    }
    for (const double unit : x)
      actions.push_back(parts.action.is_bounded(0)
                            ? std::clamp(6 + 4 * (parts.squashes ? std::tanh(unit) : unit), 2.0, 10.0)
                            : unit);
  }
  return actions;
}

std::vector<float> actions_of(const Policy& policy, std::span<const float> observations) {
  std::vector<float> actions(observations.size() / policy.observation_size() * policy.action_size()),
      scratch(policy.scratch_size());
  EXPECT_EQ(policy.act(observations, actions, scratch), Status::ok);
  return actions;
}

TEST(PolicyAct, FollowsTheDefinitionForEveryWidthBatchAndHead) {
  std::mt19937 random(1);
  for (int64_t width = 1; width <= 210; width += width < 36 ? 1 : 7) {
    const int64_t inputs = 1 + width % 7, rows = 1 + width % 23;
    std::vector<int64_t> sizes{inputs, width, 1 + width * 5 % 70, 1 + width % 19};
    sizes.resize(2 + width % 3);
    const PlainPolicy parts = random_parts(random, sizes, random());
    const Policy policy = parts.policy();
    const std::vector<float> observations = draws(random, rows * inputs, 2),
                             actions = actions_of(policy, observations);
    SCOPED_TRACE(width);
    const std::vector<double> expected = plain_actions(parts, observations, inputs);
    EXPECT_TRUE(close(tensor(actions), expected, 1e-4));
    EXPECT_TRUE(close(policy(tensor(observations, {rows, inputs})), expected, 1e-4));

    std::vector<float> singly;
    for (int64_t row = 0; row < rows; ++row)
      std::ranges::copy(actions_of(policy, std::span(observations).subspan(row * inputs, inputs)),
                        std::back_inserter(singly));
    EXPECT_EQ(singly, actions) << "an action must not depend on its batch";
  }
}

TEST(PolicyAct, AllocatesNothingEvenOnItsFirstCallOrWhenItRefuses) {
  std::mt19937 random(2);
  const Policy policy = random_parts(random, {3, 64, 64, 2}, 3).policy();
  std::vector<float> observations = draws(random, 300, 1), actions(200);
  EXPECT_EQ(allocations_in([&] {
              EXPECT_EQ(policy.act(observations, actions), Status::ok);
              EXPECT_EQ(policy.act(observations, {}), Status::wrong_size);
            }),
            0);
}

TEST(PolicyAct, RefusesWrongSizesAndValuesWithoutWritingAnAction) {
  std::mt19937 random(3);
  const Policy policy = random_parts(random, {3, 8, 2}).policy();
  std::vector<float> observations(6), actions(4, 7);
  for (const auto& [seen, done] : {std::pair{6, 2}, {3, 4}, {5, 4}, {3, 3}, {0, 2}, {2, 0}})
    EXPECT_EQ(policy.act(std::span(observations).first(seen), std::span(actions).first(done)),
              Status::wrong_size);
  for (const float wrong : {NAN, INFINITY, -INFINITY}) {
    observations.back() = wrong;
    EXPECT_EQ(policy.act(observations, actions), Status::not_finite);
  }
  EXPECT_EQ(actions, std::vector<float>(4, 7));
  EXPECT_EQ(policy.act({}, {}), Status::ok);
}

TEST(PolicyAct, KeepsItsBoundsOrSaysThatTheNetworkOverflowed) {
  const auto status = [](const std::vector<float>& last, const Space& space, float& action) {
    const Policy policy =
        PlainPolicy{{{{4, 4}, {0, 0}}, {last, std::vector<float>(last.size() / 2)}}, Activation::relu, space}
            .policy();
    return policy.act(std::array{3e38F}, {&action, 1});
  };
  float action = 0;
  EXPECT_EQ(status({1, 1}, Box(1, -2, 2), action), Status::ok);
  EXPECT_EQ(action, 2);
  EXPECT_EQ(status({1, -1}, Box(1, -2, 2), action), Status::overflow);
  EXPECT_EQ(status({1, 1}, Box(1), action), Status::overflow);
  EXPECT_EQ(status({1, 1, 1, -1}, Discrete(2), action), Status::overflow);
}

TEST(PolicyAct, ALayerTooWideForTheStackNeedsScratch) {
  std::mt19937 random(4);
  for (const int64_t width : {2048, 2049}) {
    const PlainPolicy parts = random_parts(random, {2, width, width, 1});
    const Policy policy = parts.policy();
    const std::vector<float> observations = draws(random, 6, 1);
    std::vector<float> actions(3);
    EXPECT_EQ(policy.act(observations, actions), width > 2048 ? Status::needs_scratch : Status::ok);
    EXPECT_TRUE(close(tensor(actions_of(policy, observations)), plain_actions(parts, observations, 2), 1e-4));
  }
}

TEST(PolicyParts, AreRefusedUnlessTheyFitEachOther) {
  using Spoil = void (*)(Policy::Live&);
  for (const Spoil spoil : std::initializer_list<Spoil>{
           [](auto& live) { live.weights = {}; },
           [](auto& live) {
             live.network = Mlp("actor", 3, {4, 2}, 2);
           },
           [](auto& live) { live.action = Discrete(3); }, [](auto& live) { live.observation = Box(4); },
           [](auto& live) { live.standardization->scale = zeros({2}); }}) {
    std::mt19937 random(5);
    Policy::Live live = random_parts(random, {3, 4, 2}, 2).live();
    spoil(live);
    EXPECT_TRUE(throws([&] { Policy::snapshot(live); }, {}));
  }
}

TEST_F(PolicyFiles, LoadFromBytesThatNeedNeitherLastNorBeAligned) {
  std::mt19937 random(6);
  for (unsigned variant = 0; variant < 16; variant += 3) {
    const Policy saved = random_parts(random, {3, 5, 2}, variant).policy();
    saved.save("policy");
    std::string bytes = '.' + contents("policy");
    const Policy loaded = Policy::from_bytes(std::as_bytes(std::span(bytes).subspan(1)));
    std::ranges::fill(bytes, 0);
    const std::vector<float> observations = draws(random, 30, 2);
    EXPECT_EQ(actions_of(loaded, observations), actions_of(saved, observations));
  }
}

}  // namespace
}  // namespace pullback::test
