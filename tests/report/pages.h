#pragma once

#include <nlohmann/json.hpp>

#include <pullback/runs/report/report.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {

/// A page's "groups" or "exhibits", cut out as a browser would: up to the first closing tag.
inline nlohmann::json data_in(const std::filesystem::path& page, const std::string& id) {
  const std::string html = contents(page);
  const size_t start = html.find('>', html.find("<script id=\"" + id)) + 1;
  return nlohmann::json::parse(html.substr(start, html.find("</script", start) - start));
}

inline void make_run(const std::filesystem::path& folder, const std::string& metrics,
                     const std::string& config = "") {
  create_directories(folder);
  write((folder / "metrics.csv").c_str(), metrics);
  if (!config.empty()) write((folder / "config.toml").c_str(), config);
}

}  // namespace pullback::test
