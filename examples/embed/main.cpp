// A program with its own simulator and its own loop trains an agent, saves it, loads its policy and acts. It
// exits with 0 only if the agent learned.
//
//   embed [FILE [SEED]]
#include <pullback/pullback.h>

#include "score.h"

namespace pb = pullback;

namespace {

constexpr int kGames = 16, kTicks = 12'800;

void train(const std::filesystem::path& file, unsigned seed) {
  const pb::BatchSpec spec{
      {.observation = pb::Box(Game::kSensors), .action = pb::Box(Game::kControls, -1, 1)}, kGames};
  pb::Ppo ppo(spec, {.rollout = 64, .epochs = 4, .lr = pb::linear(2e-3, 0), .gamma = 0.95, .seed = seed});
  pb::HostLoop loop(ppo, spec);

  std::vector<Game> games;
  for (int i = 0; i < kGames; ++i) games.emplace_back(seed * kGames + i);
  std::vector<float> sensors(kGames * Game::kSensors), forces(kGames * Game::kControls);
  std::vector<pb::Step> steps(kGames);
  const auto row = [](std::vector<float>& all, int game) {
    return std::span(all).subspan(game * all.size() / kGames, all.size() / kGames);
  };

  for (int tick = 0; tick < kTicks; ++tick) {
    for (int i = 0; i < kGames; ++i) games[i].sense(row(sensors, i));
    loop.act(sensors, forces);
    for (int i = 0; i < kGames; ++i) {
      Game& game = games[i];
      steps[i] = {.reward = game.tick(row(forces, i)),
                  .terminated = game.is_off_the_ice(),
                  .truncated = game.is_time_up()};
      game.sense(row(sensors, i));  // Where the action led, even if the round is over
      if (game.is_over()) game.restart();
    }
    loop.observe(steps, sensors);
    if (loop.ready()) {
      ppo.set_progress(static_cast<double>(tick) / kTicks);
      loop.update();
    }
  }
  pb::save_agent(ppo, file);
}

}  // namespace

int main(int argc, char** argv) try {
  const bool keeps_file = argc > 1;
  const std::filesystem::path file = keeps_file
                                         ? argv[1]
                                         : std::filesystem::temp_directory_path() /
                                               pb::text("embed-", std::random_device()(), ".safetensors");
  train(file, argc > 2 ? std::stoul(argv[2]) : 1);
  const pb::Policy policy = pb::Policy::load(file);
  if (!keeps_file) remove(file);
  return plays_well(policy) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
