#include <pullback/algos/spdl/weights_file.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/files/npy.h>

namespace pullback {
namespace {

std::filesystem::path with_suffix(std::filesystem::path file) {
  return file.extension() == ".npy" ? file : file += ".npy";
}

}  // namespace

void save_teacher_weights(const SelfPacedTeacher& teacher, const std::filesystem::path& file) {
  const Tensor weights = cast(teacher.distribution().weights(), DType::float32);
  replace_file(with_suffix(file), [&](std::ostream& out) { write_npy(out, weights.to_vector<float>()); });
}

void load_teacher_weights(SelfPacedTeacher& teacher, const std::filesystem::path& file) {
  const std::filesystem::path path = exists(with_suffix(file)) ? with_suffix(file) : file;
  std::ifstream in = open_file(path);
  try {
    teacher.set_weights(tensor(read_npy(in, teacher.distribution().weights().count())));
  } catch (const InputError& error) {
    fail<InputError>("cannot use ", path.string(), ": ", error.what());
  }
}

}  // namespace pullback
