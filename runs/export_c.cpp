#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

#include <pullback/runs/export_c.h>

namespace pullback {
namespace {

std::string c_literal(float value) {
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  char digits[32];
  return std::string(digits,
                     std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr) +
         'f';
}

/// A name or a number as JSON, with nothing that could end a comment or be taken for one of the marks below.
std::string inert(const nlohmann::json& value) {
  std::string safe;
  for (const char c : value.is_primitive() ? value.dump(-1, ' ', /*ensure_ascii=*/true) : "?") {
    const bool is_active = std::string_view("*/?$^").find(c) != std::string_view::npos;
    safe += is_active ? text("\\u00", std::hex, int{c}) : std::string(1, c);
  }
  return safe;
}

// Both of the first go by bits, since -ffast-math would drop a test of floats.
constexpr const char* kHelpers = R"(static inline int $_is_finite(const float* values, int count) {
  for (int i = 0; i < count; ++i) {
    volatile union { float value; uint32_t bits; } number;
    number.value = values[i];
    if ((number.bits & 0x7F800000u) == 0x7F800000u) return 0;
  }
  return 1;
}

static inline int $_refuse(float* action, int status) {
  volatile union { uint32_t bits; float value; } number = {0x7FC00000u};
  for (int i = 0; i < ^_ACTION_SIZE; ++i) action[i] = number.value;
  return status;
}

static inline float $_clip(float x, float low, float high) { return x > low ? (x < high ? x : high) : low; }

static inline int $_layer(const float* in, int inputs, const float* weight, const float* bias, float* out,
                          int outputs) {
  for (int j = 0; j < outputs; ++j) out[j] = bias[j];
  for (int i = 0; i < inputs; ++i) {
    for (int j = 0; j < outputs; ++j) out[j] += in[i] * weight[i * outputs + j];
  }
  return $_is_finite(out, outputs);
}

)";

/// In the text, $ stands for the name and ^ for the name in capitals.
class HeaderWriter {
 public:
  explicit HeaderWriter(const Policy& policy) : policy_(policy.parts()), sizes_(policy.sizes()) {}

  std::string write() {
    line("/* A policy exported by pullback. It uses no heap and keeps no state. */");
    line("#ifndef ^_H_EXPORTED\n#define ^_H_EXPORTED\n\n#include <math.h>\n#include <stdint.h>\n");
    line("#define ^_OBSERVATION_SIZE ", sizes_.front());
    line("#define ^_ACTION_SIZE ", policy_.action.size(), '\n');
    write_spaces();
    source_ += kHelpers;
    line(
        "/* Takes a raw observation, gives the action in the environment's own units and bounds, and returns "
        "0.");
    line(
        "   It gives NaN and returns 1 if the observation is not finite, or 2 if it overflows the network. "
        "*/");
    line("static inline int $_act(const float* observation, float* action) {");
    write_data();
    write_network();
    write_head();
    line("  return 0;\n}\n\n#endif");
    return source_;
  }

 private:
  template <class... Parts>
  void line(const Parts&... parts) {
    source_ += text(parts..., '\n');
  }

  void array(const std::string& name, const std::vector<float>& values) {
    constexpr size_t kPerLine = 6;
    source_ += text("  static const float ", name, '[', values.size(), "] = {");
    for (size_t i = 0; i < values.size(); ++i)
      source_ += (i % kPerLine == 0 ? "\n      " : " ") + c_literal(values[i]) + ',';
    line("\n  };");
  }

  void write_spaces() {
    if (policy_.spaces.empty()) return;
    try {
      const nlohmann::json spaces = nlohmann::json::parse(policy_.spaces);
      line("/* Its spaces, as they are laid out in floats:");
      int64_t observed = 0, acted = 0;
      write_parts(spaces.at("observation"), "observation", "", observed);
      write_parts(spaces.at("action"), "action", "", acted);
      line("*/\n");
    } catch (const nlohmann::json::exception&) {
      fail<InputError>("the policy's spaces are damaged");
    }
  }

  void write_parts(const nlohmann::json& space, std::string_view array, const std::string& path,
                   int64_t& at) {
    constexpr size_t kLongestPath = 2000;
    if (path.size() > kLongestPath) fail<InputError>("the policy's spaces are nested too deeply");
    const std::string kind = space.at("kind");
    if (kind == "parts") {
      for (size_t i = 0; i < space.at("keys").size(); ++i)
        write_parts(space.at("parts").at(i), array, text(path, '[', inert(space["keys"].at(i)), ']'), at);
      return;
    }
    int64_t size = 1;
    std::string meaning;
    if (kind == "discrete") {
      const auto choices = space.at("n").get<int32_t>(), start = space.at("start").get<int32_t>();
      size = array == "action" ? 1 : choices;
      meaning = text(array == "action" ? "one of " : "one-hot, of ", choices, " choices from ", start);
    } else {
      const std::vector<int64_t> extents = space.at("shape");
      size = Shape(extents).count();
      meaning = text(inert(space.at("dtype")), " of shape ", Shape(extents));
    }
    line("     ", array, '[', at, "..", at + size - 1, "]  ", path, path.empty() ? "" : ": ", meaning);
    at += size;
  }

  void write_data() {
    if (!policy_.shift.empty()) {
      array("shift", policy_.shift);
      array("scale", policy_.scale);
    }
    for (size_t layer = 0; layer < policy_.layers.size(); ++layer) {
      array(text("weight", layer), policy_.layers[layer].weight);
      array(text("bias", layer), policy_.layers[layer].bias);
    }
    if (policy_.action.is_discrete()) return;
    const ActionScale scale(policy_.action);
    array("centre", scale.centre);
    array("radius", scale.radius);
    array("low", scale.low);
    array("high", scale.high);
  }

  void write_network() {
    for (size_t layer = 0; layer < sizes_.size(); ++layer) line("  float x", layer, '[', sizes_[layer], "];");
    line("  if (!$_is_finite(observation, ", sizes_.front(), ")) return $_refuse(action, 1);");
    const std::string limit = c_literal(Standardization::kLimit);
    line("  for (int i = 0; i < ", sizes_.front(), "; ++i) x0[i] = ",
         !policy_.shift.empty()
             ? text("$_clip((observation[i] - shift[i]) * scale[i], -", limit, ", ", limit, ");")
             : "observation[i];");
    for (size_t from = 0, to = 1; to < sizes_.size(); from = to++) {
      line("  if (!$_layer(x", from, ", ", sizes_[from], ", weight", from, ", bias", from, ", x", to, ", ",
           sizes_[to], ")) return $_refuse(action, 2);");
      if (to + 1 == sizes_.size()) break;
      const std::string unit = text('x', to, "[i]");
      line("  for (int i = 0; i < ", sizes_[to], "; ++i) ", unit, " = ",
           policy_.activation == Activation::relu ? text(unit, " > 0.0f ? ", unit, " : 0.0f;")
                                                  : text("tanhf(", unit, ");"));
    }
  }

  void write_head() {
    const std::string outputs = text('x', sizes_.size() - 1);
    if (policy_.action.is_discrete()) {
      line("  int best = 0;");
      line("  for (int i = 1; i < ", sizes_.back(), "; ++i) best = ", outputs, "[i] > ", outputs,
           "[best] ? i : best;");
      line("  action[0] = (float)best + ", c_literal(policy_.action.low[0]), ';');
    } else {
      line("  for (int i = 0; i < ", sizes_.back(),
           "; ++i) action[i] = ", policy_.action.is_integer ? "rintf(" : "",
           "$_clip(centre[i] + radius[i] * ",
           policy_.squashes ? "tanhf(" + outputs + "[i])" : outputs + "[i]", ", low[i], high[i])",
           policy_.action.is_integer ? ");" : ";");
    }
  }

  const Policy::Parts& policy_;
  const std::vector<int64_t>& sizes_;
  std::string source_;
};

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

std::string to_c_header(const Policy& policy, const std::string& name) {
  const auto is_allowed = [](char c) { return is_letter(c) || c == '_' || (c >= '0' && c <= '9'); };
  if (name.empty() || !is_letter(name[0]) || !std::ranges::all_of(name, is_allowed)) {
    fail<InputError>("the name '", name,
                     "' must be a C identifier: a letter, and then letters, digits or underscores");
  }
  std::string capitals = name, header;
  for (char& c : capitals) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  for (const char c : HeaderWriter(policy).write()) {
    c == '$' ? header += name : c == '^' ? header += capitals : header += c;
  }
  return header;
}

}  // namespace pullback
