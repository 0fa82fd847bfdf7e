#include <algorithm>

#include <pullback/engine/named.h>
#include <pullback/engine/support/names.h>

namespace pullback {
namespace {

constexpr size_t kLongestName = 100, kMostChoicesListed = 12;
constexpr double kClose = 0.34;

bool same_letter(char a, char b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return lower(a) == lower(b);
}

/// Whether `part` is the last word of `whole`, or is long enough to mean something and begins any.
bool has_word(std::string_view whole, std::string_view part) {
  if (part.size() == 2 && whole.ends_with(text('_', part))) return true;
  for (size_t at = 0; part.size() >= 3 && at < whole.size(); ++at) {
    const bool begins_word =
        at == 0 || std::string_view("_-./").find(whole[at - 1]) != std::string_view::npos;
    if (begins_word && std::ranges::equal(whole.substr(at, part.size()), part, same_letter)) return true;
  }
  return false;
}

/// Swapping two neighbours is one edit.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = edits[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      least = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                        edits[i - 1][j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
        least = std::min(least, edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

/// "lr" for "learning_rate"
std::string initials(std::string_view name) {
  std::string letters;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i == 0 || name[i - 1] == '_') letters += name[i];
  }
  return letters;
}

/// The share of the longer one that differs. One that holds the other is close, however long it is.
double remoteness(std::string_view name, std::string_view choice) {
  if (choice.size() > 1 && choice == initials(name)) return 0;
  if (name.find("-v") == std::string_view::npos) choice = choice.substr(0, choice.find("-v"));  // Its version
  const double share = static_cast<double>(edit_distance(name, choice)) /
                       static_cast<double>(std::max({name.size(), choice.size(), size_t{1}}));
  return has_word(choice, name) || has_word(name, choice) ? kClose * share : share;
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
  const bool is_close = remoteness(name, *nearest) <= kClose;
  message += is_close ? text("; did you mean '", *nearest, "'?") : ".";
  if (choices.size() > (is_close ? 1 : 0) && choices.size() <= kMostChoicesListed)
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

bool same_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, same_letter);
}

void require_plain_name(std::string_view kind, std::string_view name) {
  const auto is_plain = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.' ||
           c == '_' || c == '+' || c == '-';
  };
  if (name.empty() || !std::ranges::all_of(name, is_plain))
    fail<InputError>("an ", kind, "'s name may hold only letters, digits and . _ + -");
}

}  // namespace pullback
