#include <pullback/algos/parts/networks.h>
#include <pullback/algos/parts/team.h>
#include <pullback/algos/ppo.h>

// Finds the actor's and the critic's gradients on two ranks, to the same bits as on one.
namespace pullback {

bool Ppo::gains_from_two_ranks() const {
  // A network's gradient must take far longer than sending it.
  constexpr double kLeastProducts = 1 << 21, kLeastRows = 512;
  const auto rows = static_cast<double>(std::min(options_.batch, rollout_.rows()));
  return spec_.ranks.size() > 1 && rows >= kLeastRows && !options_.shared_network &&
         options_.device.is_host() && rows * weight_count(critic_) >= kLeastProducts;
}

Tensor Ppo::learn_on_two_ranks(const PpoBatch& batch) {
  Tensors results;
  Team{.ranks = spec_.ranks}.run(
      2, [&](int64_t job) { return job == 0 ? differentiate_actor_(batch) : differentiate_critic_(batch); },
      [&](const Tensors& part) { results.add_all(part); });
  try {
    return descend_(results);
  } catch (const NonFiniteError&) {
    // Only a plan that holds the whole step can name the op where that arose.
    Compiled<Tensor(PpoBatch)>(std::bind_front(&Ppo::learn, this))(batch);
    throw;
  }
}

}  // namespace pullback
