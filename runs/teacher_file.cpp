#include <bit>

#include <pullback/engine/files/files.h>
#include <pullback/runs/teacher_file.h>

namespace pullback {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Version 1.0, which NumPy writes for any plain array. The header's length and the header follow.
constexpr std::string_view kNumpyMagic("\x93NUMPY\x01\x00", 8);

std::filesystem::path with_suffix(std::filesystem::path file) {
  return file.extension() == ".npy" ? file : file += ".npy";
}

Tensor read_vector(std::istream& in, int64_t count) {
  const auto next = [&](size_t size) {
    std::string bytes(size, '\0');
    if (!in.read(bytes.data(), std::ssize(bytes))) fail<InputError>("it ends early");
    return bytes;
  };
  if (next(kNumpyMagic.size()) != kNumpyMagic) fail<InputError>("it is not a .npy file of version 1.0");
  const std::string length = next(2);
  const std::string header =
      next(static_cast<unsigned char>(length[0]) + 256 * static_cast<unsigned char>(length[1]));
  const auto says = [&](const std::string& words) { return header.find(words) != std::string::npos; };
  if (!says("'<f4'") && !says("'<f8'")) fail<InputError>("it holds neither float32 nor float64");
  if (!says(text('(', count, ",)"))) fail<InputError>("it does not hold a vector of ", count, " weights");
  const DType dtype = says("'<f4'") ? DType::float32 : DType::float64;
  return {next(count * size_of(dtype)).data(), {count}, dtype};
}

}  // namespace

void save_teacher_weights(const SelfPacedTeacher& teacher, const std::filesystem::path& file) {
  constexpr size_t kHeaderBytes = 118;  // Brings the data to a multiple of 64 bytes
  const std::vector<float> weights =
      cast(teacher.distribution().weights(), DType::float32).to_vector<float>();
  std::string header = text("{'descr': '<f4', 'fortran_order': False, 'shape': (", weights.size(), ",), }");
  header.resize(kHeaderBytes - 1, ' ');
  replace_file(with_suffix(file), [&](std::ostream& out) {
    out << kNumpyMagic << static_cast<char>(kHeaderBytes) << '\0' << header << '\n';
    out.write(reinterpret_cast<const char*>(weights.data()), std::ssize(weights) * size_of(DType::float32));
  });
}

void load_teacher_weights(SelfPacedTeacher& teacher, const std::filesystem::path& file) {
  const std::filesystem::path path = exists(with_suffix(file)) ? with_suffix(file) : file;
  std::ifstream in = open_file(path);
  try {
    teacher.set_weights(read_vector(in, teacher.distribution().weights().count()));
  } catch (const InputError& error) {
    fail<InputError>("cannot use ", path.string(), ": ", error.what());
  }
}

}  // namespace pullback
