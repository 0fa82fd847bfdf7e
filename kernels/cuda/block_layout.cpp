// Puts a fused kernel's tasks in phases and on warps, and its values in shared memory.
#include <algorithm>
#include <cstring>
#include <map>

#include <pullback/kernels/cuda/block_layout.h>
#include <pullback/kernels/cuda/lower_tasks.h>

namespace pullback::cuda {
namespace {

using kernels::FusedSteps;
using Section = std::vector<FusedSteps::Step>;

/// About one for each multiprocessor of a large card. More would only mean more partial sums.
constexpr int64_t kMostBlocks = 128;
constexpr int64_t kLeastTile = 16, kMostTile = 2048, kWord = sizeof(uint4);

int64_t rounded_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

/// Appends the items to some words, and returns the number of the first.
template <class T>
int append_words(std::vector<uint4>& words, const std::vector<T>& items) {
  const size_t first = words.size(), bytes = items.size() * sizeof(T);
  words.resize(first + (bytes + kWord - 1) / kWord);
  if (bytes > 0) std::memcpy(&words[first], items.data(), bytes);
  return static_cast<int>(first);
}

class ProgramLayout {
 public:
  ProgramLayout(const FusedSteps& steps, int tile, const std::array<const Section*, 3>& sections)
      : steps_(steps), tile_(tile) {
    for (size_t i = 0; i < sections.size(); ++i) {
      if (sections[i] != nullptr) add_section(*sections[i]);
      program_.sections[i + 1] = static_cast<int>(phases_.size());
    }
  }

  /// Appends its image to the constants. The sums come first among its values.
  BlockProgram write(std::vector<uint4>& constants) {
    if (phases_.empty()) return {};
    for (std::vector<LooseTask>& phase : phases_) deal(phase);
    // The image's size does not depend on what its places say.
    std::vector<uint4> draft;
    write_image(draft);
    allocate(BlockProgram::kImage + kWord * std::ssize(draft));
    write_image(constants);
    return program_;
  }

  int64_t shared_bytes() const { return shared_bytes_; }
  int64_t offset_of(int local) const { return offsets_[local]; }

 private:
  /// The first phases in which a value may be read, and written.
  struct Turns {
    size_t read = 0, write = 0;
  };

  void add_section(const Section& section) {
    const size_t start = phases_.size();
    size_t after_checks = start;
    std::map<std::pair<int, int>, Turns> turns;
    const auto of = [&](const FusedSteps::Operand& operand) -> Turns& {
      return turns[{operand.argument, operand.local}];
    };
    for (const FusedSteps::Step& step : section) {
      for (TaskGroup& group : lower_to_tasks(step, steps_.rows, tile_)) {
        size_t phase = group.commits ? after_checks : start;
        for (const auto& operand : group.reads) phase = std::max(phase, of(operand).read);
        for (const auto& operand : group.writes) phase = std::max(phase, of(operand).write);
        for (const auto& operand : group.reads) of(operand).write = std::max(of(operand).write, phase + 1);
        for (const auto& operand : group.writes) of(operand) = {phase + 1, phase + 1};
        if (group.can_fail) after_checks = std::max(after_checks, phase + 1);
        phases_.resize(std::max(phases_.size(), phase + 1));
        // Every block has the same value of what has no rows.
        const bool is_copied_out = &section == &steps_.after && step.span == FusedSteps::Span::whole;
        for (LooseTask& loose : group.tasks) {
          loose.task.is_for_first_block = is_copied_out;
          phases_[phase].push_back(std::move(loose));
        }
      }
    }
  }

  /// Starts each task, the longest first, on the warp that has least to do.
  static void deal(std::vector<LooseTask>& phase) {
    std::ranges::stable_sort(phase, std::greater(), &LooseTask::cost);
    std::array<int64_t, kBlockWarps> loads{};
    for (LooseTask& loose : phase) {
      loose.task.first_warp = static_cast<std::uint8_t>(std::ranges::min_element(loads) - loads.begin());
      for (int item = 0; item < loose.task.items; ++item)
        loads[(loose.task.first_warp + item) % kBlockWarps] += loose.cost;
    }
  }

  int64_t bytes_of(int local) const {
    const auto [bytes, is_per_row] = steps_.locals[local];
    return rounded_up(is_per_row ? bytes * tile_ : bytes, kWord);
  }

  /// Takes the lowest gap that fits, until the end of the phase `last`.
  int64_t take(int64_t bytes, int last) {
    int64_t start = first_free_;
    for (const auto& [begin, room] : taken_) {
      if (begin - start >= bytes) break;
      start = room.first;
    }
    if (bytes > 0) taken_[start] = {start + bytes, last};
    shared_bytes_ = std::max(shared_bytes_, start + bytes);
    return start;
  }

  void allocate(int64_t first_free) {
    shared_bytes_ = first_free_ = first_free;
    // What is used outside the body must last through all its turns.
    std::vector<int> last(steps_.locals.size(), -1);
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      const bool is_in_body = phase >= program_.sections[1] && phase < program_.sections[2];
      for_each_local(phase,
                     [&](int local) { last[local] = is_in_body ? std::max(last[local], phase) : INT32_MAX; });
    }
    std::vector<bool> is_placed(last.size());
    const auto place = [&](int local) {
      if (!is_placed[local]) offsets_[local] = take(bytes_of(local), last[local]);
      is_placed[local] = true;
    };
    for (const FusedSteps::Sum& sum : steps_.sums) {
      if (last[sum.local] >= 0) last[sum.local] = INT32_MAX, place(sum.local);
    }
    for (int local = 0; local < std::ssize(last); ++local) {
      if (last[local] == INT32_MAX) place(local);
    }
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      for_each_local(phase, place);
      allocate_registers(phase);
      std::erase_if(taken_, [&](const auto& entry) { return entry.second.second == phase; });
    }
  }

  void allocate_registers(int phase) {
    std::array<int, kBlockWarps> most{};
    for (const auto& [task, operands, code, cost] : phases_[phase]) {
      for (int item = 0; item < std::min(task.items, kBlockWarps); ++item) {
        int& registers = most[(task.first_warp + item) % kBlockWarps];
        registers = std::max(registers, code.registers);
      }
    }
    for (int warp = 0; warp < kBlockWarps; ++warp)
      headings_[phase].registers[warp] = static_cast<int>(take(most[warp] * kWord * 32, phase));
  }

  template <class F>
  void for_each_local(int phase, F f) const {
    for (const LooseTask& loose : phases_[phase]) {
      for (const FusedSteps::Operand& operand : loose.operands) {
        if (operand.local >= 0) f(operand.local);
      }
    }
  }

  void write_image(std::vector<uint4>& words) {
    std::vector<Task> tasks;
    std::vector<Place> places;
    std::vector<Instruction> instructions;
    std::vector<kernels::Axis> axes;
    const auto size = [](const auto& items) { return static_cast<int>(items.size()); };
    headings_.resize(phases_.size());
    for (size_t phase = 0; phase < phases_.size(); ++phase) {
      for (const auto& [loose, operands, code, cost] : phases_[phase]) {
        Task& task = tasks.emplace_back(loose);
        task.places = size(places);
        for (const auto& [argument, local, offset, pitch] : operands)
          places.push_back({offset + (local >= 0 ? offsets_[local] : 0), static_cast<int>(pitch),
                            local >= 0 ? Place::kShared : argument});
        if (code.instructions.empty()) continue;
        task.map = {size(instructions), code.loads, size(code.instructions), size(axes)};
        instructions.insert(instructions.end(), code.instructions.begin(), code.instructions.end());
        axes.insert(axes.end(), code.axes.begin(), code.axes.end());
      }
      headings_[phase].end = size(tasks);
    }
    program_.first_word = size(words);
    const auto add = [&](const auto& items) {
      return BlockProgram::kImage +
             static_cast<int>(kWord) * (append_words(words, items) - program_.first_word);
    };
    program_.phases = add(headings_);
    program_.tasks = add(tasks);
    program_.places = add(places);
    program_.instructions = add(instructions);
    program_.axes = add(axes);
    program_.words = size(words) - program_.first_word;
  }

  const FusedSteps& steps_;
  int tile_;
  BlockProgram program_{};
  std::vector<std::vector<LooseTask>> phases_;
  std::vector<Phase> headings_;
  std::vector<int64_t> offsets_ = std::vector<int64_t>(steps_.locals.size());
  std::map<int64_t, std::pair<int64_t, int>> taken_;  ///< By its start, a room's end and its last phase
  int64_t first_free_ = 0, shared_bytes_ = 0;
};

/// Returns false if it needs too much shared memory.
bool lay_out_rows(const FusedSteps& steps, int tile, BlockLayout& layout) {
  BlockLaunch& launch = layout.launch;
  ProgramLayout rows(steps, tile, {&steps.before, &steps.body, &steps.after});
  launch.parts[0] = rows.write(layout.constants);
  if (rows.shared_bytes() > launch.most_shared_bytes) return false;
  launch.shared_bytes = static_cast<int>(rows.shared_bytes());
  launch.rows = steps.rows;
  launch.tile = tile;
  launch.rows_in_block =
      static_cast<int>(steps.repeats ? tile : rounded_up((steps.rows + kMostBlocks - 1) / kMostBlocks, tile));
  launch.blocks = static_cast<int>((steps.rows + launch.rows_in_block - 1) / launch.rows_in_block);

  std::vector<SumColumns> columns;
  for (const auto& [local, argument] : steps.sums) {
    if (columns.empty()) launch.sums = static_cast<int>(rows.offset_of(local));
    const int64_t floats = steps.locals[local].bytes / int64_t{sizeof(float)};
    columns.push_back({launch.sum_floats, static_cast<int>(floats), argument});
    launch.sum_floats += static_cast<int>(rounded_up(floats, 4));
  }
  launch.sum_columns = append_words(layout.constants, columns);
  launch.sum_count = static_cast<int>(columns.size());
  return true;
}

}  // namespace

std::optional<BlockLayout> lay_out(const FusedSteps& steps, int most_shared_bytes) {
  BlockLayout base{.constants = {uint4{}}};
  base.launch.blocks = base.launch.tile = 1;
  base.launch.most_shared_bytes = most_shared_bytes;
  ProgramLayout tail(steps, 0, {nullptr, &steps.tail, nullptr});
  base.launch.parts[1] = tail.write(base.constants);
  if (steps.arguments > BlockLaunch::kMostArguments || tail.shared_bytes() > most_shared_bytes)
    return std::nullopt;
  base.tail_shared_bytes = static_cast<int>(tail.shared_bytes());
  if (steps.body.empty()) return base;

  int64_t tile = kLeastTile;
  while (tile < kMostTile && tile * kMostBlocks < steps.rows) tile *= 2;
  for (; tile >= kLeastTile; tile /= 2) {
    if (BlockLayout layout = base; lay_out_rows(steps, static_cast<int>(tile), layout)) return layout;
  }
  return std::nullopt;
}

}  // namespace pullback::cuda
