#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include <pullback/envs/support/spaces_json.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

using Json = nlohmann::json;

class SpaceReader {
 public:
  SpaceReader(bool is_observed, int64_t most_floats)
      : is_observed_(is_observed), floats_left_(static_cast<double>(most_floats)) {}

  Space read(const Json& fields, int depth = 0) {  // NOLINT(misc-no-recursion)
    constexpr int kDeepest = 32;
    if (depth > kDeepest) fail<InputError>("they are nested more than ", kDeepest, " deep");
    const auto& kind = fields.at("kind").get_ref<const std::string&>();
    if (kind == "box") return read_box(fields);
    if (kind != "parts") return read_choices(kind, fields);
    Space space{.kind = Space::Kind::parts};
    for (const Json& key : fields.at("keys")) {
      space.keys.push_back({key.is_number() ? std::to_string(whole(key)) : key.get_ref<const std::string&>(),
                            key.is_number()});
      space.parts.push_back(read(fields.at("parts").at(space.parts.size()), depth + 1));
    }
    if (space.parts.empty()) fail<InputError>("one has no parts");
    return space;
  }

 private:
  static int64_t whole(const Json& number) {
    if (!number.is_number_integer()) fail<InputError>("one has something else where a whole number belongs");
    return number.get<int64_t>();
  }

  static std::vector<int64_t> wholes(const Json& list) {
    std::vector<int64_t> numbers;
    for (const Json& number : list) numbers.push_back(whole(number));
    return numbers;
  }

  /// Comes before they are made, since a few characters can ask for millions.
  int64_t spend(double floats) {
    if (!(floats >= 0 && floats <= floats_left_)) fail<InputError>("they are larger than what uses them");
    floats_left_ -= floats;
    return static_cast<int64_t>(floats);
  }

  static double count_of(const std::vector<int64_t>& shape) {
    double count = 1;
    for (const int64_t extent : shape) count *= extent < 0 ? NAN : static_cast<double>(extent);
    return count;
  }

  Space read_box(const Json& fields) {
    const auto bounds = [&](const char* side, double unbounded) {
      std::vector<double> all;
      for (const Json& bound : fields.at(side))
        all.push_back(bound.is_null() ? unbounded : bound.get<double>());
      return all.empty() ? std::vector{unbounded} : all;
    };
    const std::vector<int64_t> shape = wholes(fields.at("shape"));
    spend(count_of(shape));
    return Box(shape, bounds("low", -HUGE_VAL), bounds("high", HUGE_VAL),
               fields.at("dtype").get_ref<const std::string&>());
  }

  Space read_choices(const std::string& kind, const Json& fields) {
    if (kind == "discrete") {
      // Gymnasium may observe a choice with one alternative.
      const int64_t count = whole(fields.at("n"));
      Space space = Discrete(count == 1 && is_observed_ ? 2 : count, whole(fields.at("start")));
      space.choices = count;
      space.high[0] = space.low[0] + static_cast<double>(count - 1);
      return as_observed(space, fields);
    }
    if (kind != "multi_discrete" && kind != "multi_binary")
      fail<InputError>("no space is of the kind '", kind.substr(0, 40), '\'');
    const std::vector<int64_t> shape = wholes(fields.at("shape"));
    Space space = kind == "multi_binary" ? Space(MultiBinary(spend(count_of(shape))))
                                         : MultiDiscrete(wholes(fields.at("n")), wholes(fields.at("start")));
    if (count_of(shape) != static_cast<double>(space.size()))
      fail<InputError>("one's shape does not fit its choices");
    space.shape = shape;
    if (kind == "multi_binary") return space;
    space.dtype = Box({}, {0}, {0}, fields.at("dtype").get<std::string>()).dtype;
    return as_observed(space, fields);
  }

  Space as_observed(const Space& choices, const Json& fields) {
    const bool is_one_hot = is_observed_ && (!fields.contains("one_hot") || fields.at("one_hot").get<bool>());
    for (int64_t i = 0; i < choices.size(); ++i)
      spend(is_one_hot ? static_cast<double>(choices.alternatives(i)) : 1);
    return is_one_hot ? OneHot(choices) : choices;
  }

  bool is_observed_;
  double floats_left_;
};

}  // namespace

Spaces read_spaces(const std::string& json, int64_t most_floats) {
  constexpr int64_t kMostListsAndObjects = 100'000;  // Each takes some fifty times its one character.
  try {
    if (std::ranges::count_if(json, [](char c) { return c == '[' || c == '{'; }) > kMostListsAndObjects)
      fail<InputError>("they have too many parts");
    const Json fields = Json::parse(json);
    if (const auto version = fields.at("version").get<double>(); version > 1)
      fail<InputError>("they have version ", version, ", and this pullback reads up to 1");
    Spaces spaces{SpaceReader(true, most_floats).read(fields.at("observation")),
                  SpaceReader(false, most_floats).read(fields.at("action"))};
    if (fields.contains("masked") && fields.at("masked").get<bool>())
      spaces.observation = Masked(spaces.observation, spaces.action);
    return spaces;
  } catch (const Json::exception& error) {
    fail<InputError>("the spaces are damaged: ", std::string_view(error.what()).substr(0, 200));
  } catch (const InputError& error) {
    fail<InputError>("the spaces cannot be used: ", error.what());
  }
}

}  // namespace pullback
