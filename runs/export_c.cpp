#include <algorithm>

#include <pullback/algos/policy/parts.h>
#include <pullback/engine/frozen/c_printer.h>
#include <pullback/engine/support/names.h>
#include <pullback/runs/export_c.h>

namespace pullback {

namespace {

/// A part's name, with nothing that could end a comment.
std::string inert(const Space::Key& key) {
  if (key.is_number) return key.name;
  std::string safe = "\"";
  for (const unsigned char c : key.name) {
    const bool is_plain = c >= ' ' && c <= '~' &&
                          std::string_view("*/?\\\"").find(static_cast<char>(c)) == std::string_view::npos;
    safe += is_plain ? text(c) : text("\\x", std::hex, int{c});
  }
  return safe + '"';
}

std::string meaning_of(const Space& space) {  // NOLINT(misc-no-recursion)
  if (space.kind == Space::Kind::one_hot) return "one-hot, for " + meaning_of(space.parts[0]);
  if (space.is_discrete())
    return text("one of ", space.choices, " choices from ", static_cast<int64_t>(space.low[0]));
  std::vector<std::string> extents;
  for (const int64_t extent : space.shape) extents.push_back(text(extent));
  return text(space.has_choices() ? "choices" : space.dtype, " of shape [", join(extents), ']');
}

/// Says which floats of `array`, from `at` on, hold which part.
std::string layout_of(const Space& space, const char* array, const std::string& path = {},
                      int64_t at = 0) {  // NOLINT(misc-no-recursion)
  constexpr size_t kLongestPath = 200;
  if (space.kind != Space::Kind::parts)
    return text("     ", array, '[', at, "..", at + space.size() - 1, "]  ", path, path.empty() ? "" : ": ",
                meaning_of(space), '\n');
  std::string lines;
  for (size_t i = 0; i < space.parts.size(); at += space.parts[i++].size())
    lines += layout_of(space.parts[i], array,
                       text(path, '[', inert(space.keys[i]), ']').substr(0, kLongestPath), at);
  return lines;
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

std::string to_c_header(const Policy& policy, const std::string& name) {
  const auto is_allowed = [](char c) { return is_letter(c) || c == '_' || (c >= '0' && c <= '9'); };
  if (name.empty() || !is_letter(name[0]) || !std::ranges::all_of(name, is_allowed))
    fail<InputError>("the name '", name,
                     "' must be a C identifier: a letter, and then letters, digits or underscores");
  std::string capitals = name;
  for (char& c : capitals) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;

  constexpr int64_t kMostStack = 1 << 20;
  const int64_t stack = policy.parts().graph().scratch_size() * int64_t{sizeof(float)};
  if (stack > kMostStack)
    fail<InputError>("in C, this policy would need ", stack, " bytes of stack, and the limit is ", kMostStack,
                     "; act through the library instead");
  const bool has_state = policy.state_size() > 0;
  const int64_t mask = policy.mask_size();
  const auto define = [&](const char* what, int64_t size) {
    return text("#define ", capitals, '_', what, "_SIZE ", size, '\n');
  };
  return text(
      "/* A policy exported by pullback. It uses no heap, about ", stack,
      " bytes of stack, and no state of its own. */\n", "#ifndef ", capitals, "_H_EXPORTED\n#define ",
      capitals, "_H_EXPORTED\n\n#include <math.h>\n#include <stdint.h>\n\n",
      define("OBSERVATION", policy.observation_size() - mask), define("ACTION", policy.action_size()),
      has_state ? define("STATE", policy.state_size()) : "", mask > 0 ? define("MASK", mask) : "",
      "\n/* Its spaces, as they are laid out in floats:\n",
      layout_of(policy.observation_space().unmasked(), "observation"),
      layout_of(policy.action_space(), "action"), "*/\n\n", print_c(policy.parts().graph(), name),
      "\n/* Takes a raw observation, gives the action in the environment's own units and bounds, and returns "
      "0.\n"
      "   It gives NaN and returns 1 if the observation is not finite, or 2 if it overflows the network.",
      has_state ? "\n   On success it updates the state, which must be zeros at the start of each episode."
                : "",
      mask > 0 ? "\n   The mask is 0 for each forbidden alternative of each choice. If it allows nothing, "
                 "the status is 2."
               : "",
      " */\nstatic inline int ", name, has_state ? "_step" : "_act", "(const float* observation, ",
      has_state ? "float* state, " : "", mask > 0 ? "const unsigned char* mask, " : "", "float* action) {\n",
      mask > 0 ? text("  float allowed[", mask, "];\n  for (int i = 0; i < ", mask,
                      "; ++i) allowed[i] = mask[i];\n")
               : "",
      "  return ", name, "_run(observation, ", has_state ? "state, " : "", mask > 0 ? "allowed, " : "",
      "action", has_state ? ", state" : "", ");\n", "}\n\n#endif\n");
}

}  // namespace pullback
