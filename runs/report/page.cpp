#include <pullback/engine/files/files.h>
#include <pullback/kernels/error.h>
#include <pullback/runs/folder.h>
#include <pullback/runs/report/page.h>
#include <pullback/runs/report/summary.h>

namespace pullback::report {

/// web/page.html with its style and scripts, which CMake writes into a source file.
extern const std::string_view kPageTemplate;

namespace {

// The version changes whenever the scripts could misread earlier details.
constexpr std::string_view kGroupsTag = R"(<script id="groups" type="application/json">)";
constexpr std::string_view kDetailsTag = R"(<script id="exhibits" type="application/json" data-version="1">)";
constexpr std::string_view kVideoTag = R"(<script id="video" type="text/plain">)";

/// In base64, or nothing.
std::string video_of(const std::filesystem::path& file) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::error_code missing;
  if (!is_regular_file(file, missing) || file_size(file, missing) > kLargestVideo) return {};
  std::ifstream in = open_file(file);
  std::string digits;
  for (unsigned char three[3]{}; in.read(reinterpret_cast<char*>(three), 3).gcount() > 0;
       std::ranges::fill(three, 0)) {
    const int bits = three[0] << 16 | three[1] << 8 | three[2];
    for (int i = 0; i < 4; ++i) digits += i <= in.gcount() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return digits;
}

}  // namespace

void write_page(const std::vector<Group>& groups, const std::string& details,
                const std::filesystem::path& file) {
  constexpr std::string_view kSlot = "<!-- data -->";
  std::string page(kPageTemplate);
  page.replace(page.find(kSlot), kSlot.size(),
               text(kGroupsTag, inert(summarize(groups)), "</script>\n", kDetailsTag, details, "</script>"));
  if (page.size() >= kLargestPage)
    fail<InputError>("the runs' names and settings would make ", file.string(), " larger than 2 MB");
  const std::string video = groups.size() == 1 ? video_of(video_path(groups[0].runs[0].folder)) : "";
  if (!video.empty()) page.insert(page.find(kGroupsTag), text(kVideoTag, video, "</script>\n"));
  replace_file(file, [&](std::ostream& out) { out << page; });
}

DetailsLine read_details(const std::filesystem::path& file) {
  std::error_code missing;
  if (!is_regular_file(file, missing) || file_size(file, missing) >= kLargestPage + 2 * kLargestVideo)
    return {};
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
