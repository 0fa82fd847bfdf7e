#include <pullback/envs/built_in.h>
#include <pullback/tests/support/expect.h>
#include <pullback/walker/walker.h>

namespace pullback::test {
namespace {

TEST(BipedalWalker, SaysThatBox2DIsMissing) {
  offer_walker();
  EXPECT_TRUE(throws<InputError>([] { built_in_environment("BipedalWalker-v3").make(1, {.seed = 1}); },
                                 {"needs Box2D"}));
}

}  // namespace
}  // namespace pullback::test
