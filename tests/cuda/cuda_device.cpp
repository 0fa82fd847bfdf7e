#include <pullback/tests/support/expect.h>

pullback::Device pullback::test::device() { return Device::cuda(); }

namespace {

/// A fused kernel that was wrong would fall back to the plain ones, and so pass any other test.
class NoFallback : public testing::Environment {
  void TearDown() override {
    for (const std::string& warning : pullback::Device::cuda().warnings())
      EXPECT_TRUE(warning.starts_with("planted")) << warning;
  }
};

[[maybe_unused]] const auto* const registered = testing::AddGlobalTestEnvironment(new NoFallback);

}  // namespace
