#include <algorithm>
#include <charconv>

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

/// In the text, $ stands for the name and ^ for the name in capitals.
class HeaderWriter {
 public:
  explicit HeaderWriter(const Policy& policy) : policy_(policy.parts()), sizes_(policy.sizes()) {}

  std::string write() {
    line("/* A policy exported by pullback. It uses no heap and keeps no state. */");
    line("#ifndef ^_H_EXPORTED\n#define ^_H_EXPORTED\n\n#include <math.h>\n");
    line("#define ^_OBSERVATION_SIZE ", sizes_.front());
    line("#define ^_ACTION_SIZE ", policy_.action.size(), '\n');
    write_helpers();
    line("/* Takes a raw observation, and gives the action in the environment's own units.");
    line(policy_.action.is_discrete() ? "   action[0] is the index of the choice. */"
                                      : "   It is always within the bounds. */");
    line("static inline void $_act(const float* observation, float* action) {");
    write_data();
    write_network();
    write_head();
    line("}\n\n#endif");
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

  void write_helpers() {
    line(
        "static inline float $_clip(float x, float low, float high) { return x > low ? (x < high ? x : high) "
        ": low; }\n");
    line(
        "static inline void $_layer(const float* in, int inputs, const float* weight, const float* bias, "
        "float* out,");
    line("                           int outputs) {");
    line("  for (int j = 0; j < outputs; ++j) out[j] = bias[j];");
    line("  for (int i = 0; i < inputs; ++i) {");
    line("    for (int j = 0; j < outputs; ++j) out[j] += in[i] * weight[i * outputs + j];");
    line("  }\n}\n");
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
    const std::string limit = c_literal(Standardization::kLimit);
    line("  for (int i = 0; i < ", sizes_.front(), "; ++i) x0[i] = ",
         !policy_.shift.empty()
             ? text("$_clip((observation[i] - shift[i]) * scale[i], -", limit, ", ", limit, ");")
             : "observation[i];");
    for (size_t from = 0, to = 1; to < sizes_.size(); from = to++) {
      line("  $_layer(x", from, ", ", sizes_[from], ", weight", from, ", bias", from, ", x", to, ", ",
           sizes_[to], ");");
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
      line("  action[0] = (float)best;");
    } else {
      line("  for (int i = 0; i < ", sizes_.back(), "; ++i) action[i] = $_clip(centre[i] + radius[i] * ",
           policy_.squashes ? "tanhf(" + outputs + "[i])" : outputs + "[i]", ", low[i], high[i]);");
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
