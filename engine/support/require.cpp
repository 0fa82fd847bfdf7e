#include <algorithm>

#include <pullback/engine/support/names.h>
#include <pullback/engine/support/require.h>

namespace pullback {

void require_same_shape(const char* op, const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) fail(op, ": ", describe(a), " and ", describe(b), " must have the same shape");
}

void require_same_names(const char* op, const std::vector<std::string>& expected,
                        const std::vector<std::string>& given) {
  if (expected == given) return;
  std::vector<std::string> missing, extra, problems;
  std::ranges::set_difference(expected, given, std::back_inserter(missing));
  std::ranges::set_difference(given, expected, std::back_inserter(extra));
  if (!missing.empty()) problems.push_back("nothing is given for " + join(missing));
  if (!extra.empty()) problems.push_back("there is no place for " + join(extra));
  fail(op, ": ", join(problems, ", and "));
}

}  // namespace pullback
