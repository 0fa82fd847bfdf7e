// Takes the walker's place in a build without Box2D.
#include <pullback/envs/built_in.h>
#include <pullback/walker/bipedal_walker.h>

void pullback::offer_walker() {
  supply_built_in_environment(BipedalWalker::kName, []() -> std::unique_ptr<AnyEnvironment> {
    fail<InputError>(BipedalWalker::kName,
                     " needs Box2D 2.4 (Debian's libbox2d-dev), and this pullback was built without it");
  });
}
