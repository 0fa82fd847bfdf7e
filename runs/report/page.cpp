#include <pullback/engine/files/files.h>
#include <pullback/kernels/error.h>
#include <pullback/runs/report/page.h>
#include <pullback/runs/report/summary.h>

namespace pullback::report {

/// web/page.html with its style and scripts, which CMake writes into a source file.
extern const std::string_view kPageTemplate;

namespace {

// The version changes whenever the scripts could misread earlier details.
constexpr std::string_view kGroupsTag = R"(<script id="groups" type="application/json">)";
constexpr std::string_view kDetailsTag = R"(<script id="exhibits" type="application/json" data-version="1">)";

}  // namespace

void write_page(const std::vector<Group>& groups, const std::string& details,
                const std::filesystem::path& file) {
  constexpr std::string_view kSlot = "<!-- data -->";
  std::string page(kPageTemplate);
  page.replace(page.find(kSlot), kSlot.size(),
               text(kGroupsTag, inert(summarize(groups)), "</script>\n", kDetailsTag, details, "</script>"));
  if (page.size() >= kLargestPage)
    fail<InputError>("the runs' names and settings would make ", file.string(), " larger than 2 MB");
  replace_file(file, [&](std::ostream& out) { out << page; });
}

DetailsLine read_details(const std::filesystem::path& file) {
  std::error_code missing;
  if (!is_regular_file(file, missing) || file_size(file, missing) >= kLargestPage) return {};
  std::ifstream in(file, std::ios::binary);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(kDetailsTag)) continue;
    line = line.substr(kDetailsTag.size(), line.find('<', kDetailsTag.size()) - kDetailsTag.size());
    Json parsed = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (parsed.is_object() && parsed["steps"].is_number_integer() &&
        parsed["metrics_bytes"].is_number_integer())
      return {line, parsed["steps"].get<int64_t>(), parsed["metrics_bytes"].get<int64_t>()};
  }
  return {};
}

}  // namespace pullback::report
