// Prints docs/options.md.
#include <algorithm>
#include <iostream>

#include <pullback/runs/config/config.h>

namespace pullback {
namespace {

using Options = std::vector<OptionText>;

bool has(const Options& options, const OptionText& option) {
  return std::ranges::find(options, option) != options.end();
}

void print_table(const Options& options) {
  std::cout << "| Setting | Default | Meaning | Allowed |\n|---|---|---|---|\n";
  for (const auto& [name, value, help, allowed] : options)
    std::cout << "| `" << name << "` | `" << value << "` | " << help << " | " << allowed << " |\n";
}

void print_page() {
  std::cout
      << "# Options\n\n"
         "These are the settings of `--config` and `--set`. The defaults below apply unless a "
         "preset or [the general defaults](training.md#general-defaults) replace\nthem; a run's "
         "`config.toml` shows what it used. This page is made from the "
         "declarations in the source, by\n`cmake --build build/release --target update_options_page`.\n";

  std::vector<Options> tables;
  for (const NamedAlgorithm& algorithm : algorithms()) tables.push_back(Config::describe_options(algorithm));
  Options common = tables[0];
  for (const Options& table : tables)
    std::erase_if(common, [&](const OptionText& option) { return !has(table, option); });
  std::cout << "\n## Every algorithm\n\n";
  print_table(common);

  for (size_t i = 0; i < tables.size(); ++i) {
    std::erase_if(tables[i], [&](const OptionText& option) { return has(common, option); });
    Options own = tables[i];
    std::cout << "\n## " << algorithms()[i].name << "\n\n";
    // An algorithm that builds on an earlier one lists only what differs.
    for (size_t base = 0; base < i; ++base) {
      const auto is_named_here = [&](const OptionText& option) {
        return std::ranges::count(own, option.name, &OptionText::name) > 0;
      };
      if (!std::ranges::all_of(tables[base], is_named_here)) continue;
      std::erase_if(own, [&](const OptionText& option) { return has(tables[base], option); });
      std::cout << "The settings of [" << algorithms()[base].name << "](#" << algorithms()[base].name
                << "), and over them:\n\n";
    }
    print_table(own);
  }
}

}  // namespace
}  // namespace pullback

int main() { pullback::print_page(); }
