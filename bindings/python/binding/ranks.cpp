#include <pullback/bindings/python/binding/binding.h>
#include <pullback/engine/ranks.h>

namespace pullback::python {
namespace {

/// Calls an mpi4py communicator as Python would, so the module links no MPI and works with any.
class Mpi4pyTransport final : public Transport {
 public:
  explicit Mpi4pyTransport(nb::object communicator)
      : communicator_(std::move(communicator)),
        rank_(nb::cast<int>(communicator_.attr("Get_rank")())),
        size_(nb::cast<int>(communicator_.attr("Get_size")())) {}
  ~Mpi4pyTransport() override {
    const nb::gil_scoped_acquire locked;
    communicator_.reset();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::vector<std::string> all_gather(const std::string& message) override {
    const nb::gil_scoped_acquire locked;
    std::vector<std::string> all;
    for (const nb::handle each : communicator_.attr("allgather")(nb::bytes(message.data(), message.size()))) {
      const auto bytes = nb::cast<nb::bytes>(each);
      all.emplace_back(bytes.c_str(), bytes.size());
    }
    return all;
  }

  std::unique_ptr<Transport> split(int group) override {
    const nb::gil_scoped_acquire locked;
    return std::make_unique<Mpi4pyTransport>(communicator_.attr("Split")(group, rank_));
  }

 private:
  nb::object communicator_;
  int rank_, size_;
};

}  // namespace

void bind_ranks(nb::module_& module) {
  nb::class_<Ranks>(module, "Ranks")
      .def(nb::init<>())
      .def("__init__",
           [](Ranks* self, const nb::object& communicator) {
             new (self) Ranks(std::make_unique<Mpi4pyTransport>(communicator));
           })
      .def_prop_ro("is_first", &Ranks::is_first)
      .def("together", &Ranks::together, nb::call_guard<NativeCall>());
}

}  // namespace pullback::python
