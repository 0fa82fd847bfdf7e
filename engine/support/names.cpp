#include <algorithm>
#include <numeric>

#include <pullback/engine/named.h>
#include <pullback/engine/support/names.h>

namespace pullback {
namespace {

constexpr size_t kLongestName = 100, kMostChoicesListed = 8;

bool same_letter(char a, char b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return lower(a) == lower(b);
}

bool contains_in_any_case(std::string_view whole, std::string_view part) {
  return !part.empty() &&
         std::search(whole.begin(), whole.end(), part.begin(), part.end(), same_letter) != whole.end();
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (same_letter(letter, b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// "lr" for "learning_rate"
std::string initials(std::string_view name) {
  std::string letters;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i == 0 || name[i - 1] == '_') letters += name[i];
  }
  return letters;
}

/// Edits relative to length, and a head start for a choice that contains the name or is contained in it.
double remoteness(std::string_view name, std::string_view choice) {
  if (choice.size() > 1 && choice == initials(name)) return 0;
  const auto edits = static_cast<double>(edit_distance(name, choice));
  const bool nested = contains_in_any_case(choice, name) || contains_in_any_case(name, choice);
  return edits / static_cast<double>(std::max({name.size(), choice.size(), size_t{1}})) - (nested ? 0.3 : 0);
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < parts.size(); ++i) joined.append(i == 0 ? "" : separator).append(parts[i]);
  return joined;
}

std::string unknown_name(std::string_view kind, std::string_view name,
                         const std::vector<std::string>& choices) {
  name = name.substr(0, kLongestName);
  std::string message = text("unknown ", kind, " '", name, "'");
  if (choices.empty()) return message;
  const auto nearest =
      std::ranges::min_element(choices, {}, [&](auto& choice) { return remoteness(name, choice); });
  message += text("; did you mean '", *nearest, "'?");
  if (choices.size() > 1 && choices.size() <= kMostChoicesListed)
    message += text(" The choices are ", join(choices), '.');
  return message;
}

void detail::no_such_entry(std::string_view name, const std::vector<std::string>& names) {
  throw Error(unknown_name("entry", name, names));
}

size_t find_name(std::string_view kind, std::string_view name, const std::vector<std::string>& choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (std::ranges::equal(name, choices[i], same_letter)) return i;
  }
  throw InputError(unknown_name(kind, name, choices));
}

}  // namespace pullback
