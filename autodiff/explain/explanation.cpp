#include <algorithm>
#include <cmath>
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

void Explanation::follow_through_time(const std::string& recurrence, const std::vector<double>& norms) {
  constexpr double kFactor = 1e4;
  // A NaN is a finding of its own.
  if (norms.size() < 2 || std::ranges::any_of(norms, [](double norm) { return std::isnan(norm); })) return;
  std::vector<double>& shares = through_time[recurrence];
  for (size_t lag = 1; lag < norms.size(); ++lag)
    shares.push_back(norms[lag] == 0 ? 0 : norms[lag] / norms[1]);
  const auto large = std::ranges::find_if(shares, [](double share) { return !(share < kFactor); });
  const auto horizon =
      std::find_if(shares.rbegin(), shares.rend(), [](double share) { return share > 1 / kFactor; }).base();
  if (large != shares.end()) {
    findings.push_back(
        {Cause::explodes_in_time,
         text("Back through time, the gradient grows over 10,000 times within ", large - shares.begin() + 1,
              " steps. A shorter sequence or horizon would steady it."),
         {recurrence}});
  } else if (horizon != shares.end()) {
    findings.push_back(
        {Cause::vanishes_in_time,
         text("Back through time, under a 10,000th of the gradient goes beyond ", horizon - shares.begin(),
              " steps of the ", shares.size(),
              ", so nothing older can be learned from. If nothing older matters, nothing is wrong."),
         {recurrence}});
  }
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
    case vanishes_in_time: return "vanishes_in_time";
    case explodes_in_time: return "explodes_in_time";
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
  for (const auto& [recurrence, shares] : explanation.through_time) {
    out << "Through time, the " << recurrence << "'s gradient by steps back:";
    for (size_t lag = 1; lag <= shares.size(); lag *= 2)
      out << "  " << lag << ": " << rounded(shares[lag - 1]);
    out << '\n';
  }
  int number = 0;
  for (const Explanation::Finding& finding : explanation.findings) {
    out << '[' << ++number << "] " << finding.message << "\n    In " << join(finding.terms)
        << (finding.parameters.empty() ? "" : ", for " + join(finding.parameters)) << '\n';
  }
  return out;
}

}  // namespace pullback
