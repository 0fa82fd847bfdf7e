#include <charconv>
#include <cmath>
#include <iomanip>

#include <pullback/algos/options.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

const auto kAllDigits = std::setprecision(15);

std::vector<double> numbers_in(const bool*) { return {}; }
std::vector<double> numbers_in(const Choice&) { return {}; }
std::vector<double> numbers_in(const int64_t* value) { return {static_cast<double>(*value)}; }
std::vector<double> numbers_in(const double* value) { return {*value}; }
std::vector<double> numbers_in(const Schedule* schedule) { return {schedule->start, schedule->end}; }
std::vector<double> numbers_in(const std::optional<double>* value) {
  return *value ? std::vector{**value} : std::vector<double>();
}
template <class T>
std::vector<double> numbers_in(const std::vector<T>* values) {
  return {values->begin(), values->end()};
}

std::string written(const bool* value) { return *value ? "true" : "false"; }
std::string written(const int64_t* value) { return std::to_string(*value); }
std::string written(const Choice& choice) { return '"' + choice.names[*choice.index] + '"'; }

std::string written(const double* value) {
  char digits[32];
  const std::string shortest(digits,
                             std::to_chars(digits, std::end(digits), *value, std::chars_format::general).ptr);
  return shortest.find_first_of(".e") == std::string::npos ? shortest + ".0" : shortest;
}

std::string written(const Schedule* schedule) {
  return schedule->is_constant() ? written(&schedule->start)
                                 : text('[', written(&schedule->start), ", ", written(&schedule->end), ']');
}

std::string written(const std::optional<double>* value) { return *value ? written(&**value) : "\"none\""; }

template <class T>
std::string written(const std::vector<T>* values) {
  std::vector<std::string> items;
  for (const T& value : *values) items.push_back(written(&value));
  return '[' + join(items) + ']';
}

}  // namespace

bool Range::contains(double value) const {
  return std::isfinite(value) && (excludes_low ? value > low : value >= low) &&
         (excludes_high ? value < high : value <= high);
}

std::string Range::description() const {
  if (std::isinf(low) && std::isinf(high)) return "finite";
  std::string lower = text(excludes_low ? "above " : "at least ", kAllDigits, low);
  if (std::isinf(high)) return lower;
  if (!excludes_low && !excludes_high) return text(kAllDigits, "from ", low, " to ", high);
  return text(kAllDigits, lower, excludes_high ? " and below " : " and at most ", high);
}

std::string value_text(const Option& option) {
  return std::visit([](const auto& target) { return written(target); }, option.target);
}

void Option::validate() const {
  for (const double number : std::visit([](const auto& value) { return numbers_in(value); }, target)) {
    if (!range.contains(number))
      fail<InputError>(name, " must be ", range.description(), ", but is ", kAllDigits, number);
  }
}

}  // namespace pullback
