#include <iostream>

#include <pullback/tests/support/expect.h>

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  try {
    std::cout << "On " << pullback::test::device().description() << '\n';
  } catch (const pullback::InputError& unsupported) {
    std::cout << unsupported.what() << '\n';
    return kSkipped;
  }
  return RUN_ALL_TESTS();
}
