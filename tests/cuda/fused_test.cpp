// Fused kernels, beside the plain ones and the CPU.
#include <pullback/engine/compile/self_check.h>
#include <pullback/pullback.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

const CompileOptions kUnfused{.skip = {"kernel_fusion"}};

/// An update that its seed decides: a gather, layers of ragged widths with any activation, one of several
/// losses, and a step of descent.
class RandomUpdate {
 public:
  explicit RandomUpdate(uint64_t seed) : seed_(seed) {}

  /// The results of two calls, and then the weights.
  std::vector<Tensor> run(Device device, CompileOptions options) const {
    Rng rng(seed_);
    const auto width = [&] { return rng.integer(2) == 0 ? 4 * (1 + rng.integer(6)) : 1 + rng.integer(21); };
    const int64_t rows = seed_ % 8 == 0 ? 2100 + rng.integer(900) : 2 + rng.integer(150), inputs = width(),
                  outputs = 2 + rng.integer(5);
    std::vector<int64_t> hidden(1 + rng.integer(2));
    std::ranges::generate(hidden, width);
    const Mlp network("net", inputs + 1, hidden, outputs, static_cast<Activation>(rng.integer(4)), {},
                      rng.integer(4) == 0 && hidden[0] > 3);
    const int64_t kind = rng.integer(4);

    Generator generator(seed_);
    const auto there = [&](const Tensor& x) { return x.to(device); };
    Tensors initial = network.init(generator);
    initial.add("log_std", 0.1 * generator.normal({outputs}));
    const Variables weights =
        parameters(initial.map([&](const std::string&, const Tensor& x) { return there(x); }));
    Sgd sgd(weights, {.lr = 0.05, .momentum = 0.5, .max_norm = 1});
    const Tensor table = there(generator.normal({37, inputs})), extra = there(generator.normal({rows, 1})),
                 targets = there(generator.normal({rows, outputs}));
    Generator draws(seed_, "rows", device);

    auto update = compile(
        [&](const Tensor& wanted) {
          const Tensor y =
              network(weights, concatenate({take(table, draws.integers({rows}, 37), 0), extra}, 1));
          const Tensor each = kind == 0   ? -Gaussian(y, weights["log_std"]).log_prob(wanted)
                              : kind == 1 ? -Categorical(y + weights["log_std"]).log_prob(argmax(wanted, 1))
                              : kind == 2
                                  ? sum(square(y - mean(y, 0, true) - wanted * exp(weights["log_std"])), 1)
                                  : logsumexp(slice(y, 1, 1, outputs), 1) * sum(weights["log_std"]);
          check_finite(each, "a row's loss");
          sgd.step(grad(mean(each), weights));
          return std::vector{each, mean(each), max(y, 0)};
        },
        std::move(options));
    std::vector<Tensor> seen = update(targets);
    for (const Tensor& result : update(-targets)) seen.push_back(result);
    seen.push_back(flatten(frozen(weights)));
    return seen;
  }

 private:
  uint64_t seed_;
};

bool shows_fused_rows(const std::ostringstream& listing) {
  const std::string all = listing.str();
  for (size_t at = 0; (at = all.find("= fused ", at)) != std::string::npos; at += 8) {
    if (all[at + 8] != '0') return true;
  }
  return false;
}

TEST(Fused, RandomUpdatesAgreeWithThePlainKernelsAndTheCpuAndRepeatTheirBits) {
  const uint64_t first =
      GTEST_FLAG_GET(shuffle) ? uint64_t{1000} * testing::UnitTest::GetInstance()->random_seed() : 0;
  for (uint64_t seed = first; seed < first + 24; ++seed) {
    SCOPED_TRACE(text("seed ", seed));
    const RandomUpdate update(seed);
    std::ostringstream listing;
    const auto fused = update.run(device(), {.listing = &listing}), plain = update.run(device(), kUnfused),
               host = update.run(Device::cpu(), {});
    const auto again = seed % 4 == 0 ? update.run(device(), {}) : fused;
    EXPECT_TRUE(shows_fused_rows(listing));
    for (size_t i = 0; i < host.size(); ++i) {
      EXPECT_TRUE(all_close(fused[i], host[i], 2e-4)) << i;
      EXPECT_TRUE(all_close(plain[i], host[i], 2e-4)) << i;
      EXPECT_TRUE(same_bits(again[i], fused[i])) << i;
    }
  }
}

/// Rows that follow a layer from turn to turn, and are recorded.
struct Walk {
  Walk(int64_t rows, Device device)
      : matrix((Generator(1).normal({3, 3}) / 2).to(device)),
        places(Generator(2).normal({rows, 3}).to(device), "places"),
        path(Variable::zeros({9 * rows, 3}, DType::float32, device, "path")),
        turn(zeros({}, DType::int64, device), "turn") {}

  void step() const {
    const Tensor next = tanh(matmul(places, matrix)) + cast(turn, DType::float32) / 8;
    check_finite(1 / (cast(turn, DType::float32) - 7), "the eighth turn");
    path.write_block(turn, next);
    places.assign(next);
    turn.assign(turn + 1);
  }

  Tensor matrix;
  Variable places, path, turn;
};

TEST(Fused, ALoopDoesWhatSeparateCallsDoAndCommitsNothingIfOneFails) {
  for (const int64_t rows : {2, 3, 45}) {
    const Walk there(rows, device()), here(rows, Device::cpu());
    std::ostringstream listing;
    auto step = compile([&] { there.step(); }, {.listing = &listing});
    step.repeat(4);
    step();
    for (int turn = 0; turn < 5; ++turn) here.step();
    EXPECT_NE(listing.str().find("fused loop"), std::string::npos);
    EXPECT_TRUE(all_close(there.path, here.path, 1e-5));

    EXPECT_TRUE(throws<NonFiniteError>([&] { step.repeat(4); }, {"the eighth turn"}));
    EXPECT_EQ(there.turn.item(), 5);
    EXPECT_TRUE(all_close(there.places, here.places, 1e-5));
  }
}

TEST(Fused, OneCallThatFailsWritesNoLaterRows) {
  const Tensor is_last = expand_dims(arange(96, DType::int64, device()) == 95, 1);
  const Variable x(where(is_last, NAN, ones({96, 2}, DType::float32, device()))), path(zeros_like(x)),
      turn(tensor<int64_t>(0, device()));
  auto step = compile([&] {
    const Tensor y = matmul(x, ones({2, 2}, DType::float32, device()));
    check_finite(y, "the output");
    path.write_block(turn, y);
  });
  EXPECT_TRUE(throws<NonFiniteError>([&] { step(); }, {"the output"}));
  EXPECT_EQ(sum(path.read() != 0).item(), 0);
}

TEST(Fused, TheSelfCheckSeesASmallStepGoWrong) {
  const Tensor start = 1 + arange(64, DType::float32), is_first = start == 1;
  const Variable weights(start, "weights");
  const auto fault = [&](const Tensor& step) {
    const auto taking = [&](const Tensor& taken) {
      return [&weights, taken] { return weights.assign(weights + taken), std::vector<Tensor>(); };
    };
    return compiler::compare_runs({weights}, taking(full({64}, 1e-3)), taking(step)).fault;
  };
  EXPECT_EQ(fault(full({64}, 1.001e-3)), "");
  for (const Tensor& wrong : {full({64}, -1e-3), zeros({64}), where(is_first, NAN, full({64}, 1e-3)),
                              where(start <= 8, 0, full({64}, 1e-3))})
    EXPECT_NE(fault(wrong), "");
}

TEST(Fused, ABadIndexOrValueInAnyBlockFailsTheCallAndCommitsNothing) {
  const Variables weights = parameters({{"w", ones({2, 4}, DType::float32, device())}});
  Sgd sgd(weights, {.lr = 0.01});
  auto update = compile([&](const Tensor& table, const Tensor& indices) {
    const Tensor y = matmul(take(table, indices, 0), weights["w"]);
    check_finite(y, "the output");
    sgd.step(grad(mean(y), weights));
  });
  const Tensor table = tensor<float>({1, 1, NAN, 1}, {2, 2}, device()),
               is_last = arange(100, DType::int64, device()) == 99;
  update(table, 0 * cast(is_last, DType::int64));
  const Tensor before = frozen(weights)["w"];
  EXPECT_TRUE(throws<NonFiniteError>([&] { update(table, cast(is_last, DType::int64)); }, {"the output"}));
  EXPECT_TRUE(throws([&] { update(table, 2 * cast(is_last, DType::int64)); }, {"take", "index"}));
  EXPECT_TRUE(same_bits(frozen(weights)["w"], before));
}

/// The gradients of PPO's first minibatch, which is the whole rollout.
Tensors first_gradients(const char* name, int64_t environments, PpoOptions options, Device device) {
  Envs envs = built_in_environment(name).make(environments, {.seed = 1, .device = device});
  options.epochs = 1;
  options.batch = environments * options.rollout;
  options.device = device;
  Ppo ppo(envs.spec(), options);
  train(ppo, envs, {.steps = 1});
  return ppo.gradients();
}

void expect_the_cpus_gradients(const char* name, int64_t environments, const PpoOptions& options) {
  const Tensors there = first_gradients(name, environments, options, device());
  for (const auto& [weight, expected] : first_gradients(name, environments, options, Device::cpu()))
    EXPECT_LE(max(abs(there[weight].to({}) - expected)).item(), 1e-3 * max(abs(expected)).item() + 1e-6)
        << name << ' ' << weight;
}

TEST(Fused, PpoOfTheUsualWidthHasTheCpusGradients) {
  for (const char* name : {"Pendulum-v1", "CartPole-v1"}) expect_the_cpus_gradients(name, 5, {.rollout = 33});
}

TEST(Fused, PpoTooWideForABlockHasThemToo) {
  expect_the_cpus_gradients("Pendulum-v1", 3, {.hidden = {136, 136}, .rollout = 7});
}

TEST(AtFullSize, AMinibatchOfPpoWideHasTheCpusGradientsAndRepeatsItsBits) {
  const PpoOptions options{.activation = Activation::relu,
                           .initial_std = 2,
                           .rollout = 8,
                           .max_norm = 0,
                           .gamma = 0.9,
                           .normalize_observations = false,
                           .normalize_rewards = false};
  expect_the_cpus_gradients("Pendulum-v1", 4096, options);
  EXPECT_TRUE(same_bits(flatten(first_gradients("Pendulum-v1", 4096, options, device())),
                        flatten(first_gradients("Pendulum-v1", 4096, options, device()))));
}

}  // namespace
}  // namespace pullback::test
