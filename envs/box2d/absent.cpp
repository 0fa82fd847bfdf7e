// Takes the walker's place in a build without Box2D.
#include <pullback/envs/box2d/offer.h>
#include <pullback/envs/box2d/stump_tracks.h>
#include <pullback/walker/walker.h>

namespace pullback {
namespace {

template <class Environment>
std::unique_ptr<detail::AnyEnvironment> refuse() {
  fail<InputError>(Environment::kName,
                   " needs Box2D 2.4 (Debian's libbox2d-dev), and this pullback was built without it");
}

}  // namespace

void offer_walker() { register_walkers(refuse<BipedalWalker>, refuse<StumpTracks>); }

}  // namespace pullback
