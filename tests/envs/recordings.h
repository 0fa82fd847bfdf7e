#pragma once

#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace pullback::test {

/// A paragraph of numbers from the real Gymnasium. The top of each file says what they are.
struct Recording {
  std::vector<double> state;               ///< The rest of the line that begins with the name
  std::vector<std::vector<double>> steps;  ///< The lines below it
};

inline std::vector<Recording> recordings_of(const std::string& name) {
  const auto numbers = [](const std::string& line) {
    std::istringstream in(line);
    return std::vector<double>(std::istream_iterator<double>(in), {});
  };
  std::vector<Recording> found;
  std::ifstream file(RECORDINGS);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name)) continue;
    found.push_back({numbers(line.substr(name.size())), {}});
    while (std::getline(file, line) && !line.empty()) found.back().steps.push_back(numbers(line));
  }
  return found;
}

}  // namespace pullback::test
