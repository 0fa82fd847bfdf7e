// A plain static link must find every op and derivative rule, with no flag that keeps whole archives.
#include <iostream>

#include <pullback/pullback.h>

int main() {
  const auto x = pullback::tensor(2.0).requires_grad();
  std::cout << pullback::grad(pullback::grad(x * x * x, x), x) << '\n';
}
