#include <charconv>
#include <cmath>

#include <pullback/engine/os/os.h>
#include <pullback/runs/report/json.h>

namespace pullback::report {

Json number(double value) {
  if (!std::isfinite(value)) return nullptr;
  if (value == std::trunc(value) && std::abs(value) < 1e15) return static_cast<int64_t>(value);
  char digits[16];
  return *os::parse_double(
      {digits, std::to_chars(digits, std::end(digits), value, std::chars_format::general, 6).ptr});
}

Json numbers(const std::vector<double>& values) {
  Json list = Json::array();
  for (const double value : values) list.push_back(number(value));
  return list;
}

std::string shortened(const std::string& words, size_t most_bytes) {
  if (words.size() <= most_bytes) return words;
  const auto start_of_letter = [&](size_t at) {
    for (int back = 0; back < 3 && (words[at] & 0xC0) == 0x80; ++back) --at;
    return at;
  };
  return words.substr(0, start_of_letter(most_bytes / 2)) + "..." +
         words.substr(start_of_letter(words.size() - most_bytes / 2));
}

std::string inert(const Json& data) {
  std::string line;
  for (const char c : data.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace)) {
    c == '<' ? line += "\\u003c" : line += c;
  }
  return line;
}

}  // namespace pullback::report
