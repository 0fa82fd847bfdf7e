#include <algorithm>
#include <iomanip>

#include <pullback/autodiff/explain.h>
#include <pullback/engine/support/names.h>

namespace pullback {
namespace {

std::string rounded(double value) { return text(std::setprecision(3), value == 0 ? 0 : value); }

std::string cell_for(const Explanation::Path& path) {
  return text(path.exists() ? rounded(path.norm) : "no path",
              path.order > 1 ? text(", order ", path.order) : "",
              path.finding ? text(" [", *path.finding + 1, ']') : "");
}

void print_table(std::ostream& out, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + 3);
  }
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) out << row[i] << std::string(widths[i] - row[i].size(), ' ');
    out << row.back() << '\n';
  }
}

}  // namespace

const Explanation::Path& Explanation::path(std::string_view term, std::string_view parameter) const {
  const auto found =
      std::ranges::find_if(paths, [&](const Path& p) { return p.term == term && p.parameter == parameter; });
  if (found == paths.end())
    fail("the explanation has no term '", term, "' with a parameter '", parameter, '\'');
  return *found;
}

const char* name_of(Explanation::Cause cause) {
  using enum Explanation::Cause;
  switch (cause) {
    case unused: return "unused";
    case unlisted_parameter: return "unlisted_parameter";
    case stop_gradient: return "stop_gradient";
    case no_grad: return "no_grad";
    case detached_gradient: return "detached_gradient";
    case new_leaf: return "new_leaf";
    case discrete: return "discrete";
    case dead_relu: return "dead_relu";
    case saturated_tanh: return "saturated_tanh";
    case clipped: return "clipped";
    case masked: return "masked";
    case one_class_softmax: return "one_class_softmax";
    case zero_factor: return "zero_factor";
    case cancelled: return "cancelled";
    case flat: return "flat";
    case not_finite: break;
  }
  return "not_finite";
}

std::ostream& operator<<(std::ostream& out, const Explanation& explanation) {
  std::vector<std::vector<std::string>> rows{{"gradient norm"}};
  for (const auto& [term, value] : explanation.terms) {
    rows[0].push_back(term + " = " + rounded(value));
    size_t row = 0;
    for (const Explanation::Path& path : explanation.paths) {
      if (path.term != term) continue;
      if (++row == rows.size()) rows.push_back({path.parameter});
      rows[row].push_back(cell_for(path));
    }
  }
  print_table(out, rows);
  int number = 0;
  for (const Explanation::Finding& finding : explanation.findings) {
    out << '[' << ++number << "] " << finding.message << "\n    In " << join(finding.terms)
        << (finding.parameters.empty() ? "" : ", for " + join(finding.parameters)) << '\n';
  }
  return out;
}

}  // namespace pullback
