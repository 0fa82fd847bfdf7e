#pragma once

#include <pullback/bindings/python/binding/binding.h>
#include <pullback/runs/outside.h>

namespace pullback::python {

/// Passes each call on to an `Outside` of pullback/_outside.py, which must outlive this.
class PythonOutside final : public Outside {
 public:
  explicit PythonOutside(nb::handle outside) : outside_(outside) {}

  Config configure(const std::string& algorithm, const std::string& environment,
                   const std::filesystem::path& init) const override {
    return call<Config>("configure", algorithm, environment, init.string());
  }
  Config open(const std::filesystem::path& folder, bool resumes) const override {
    return call<Config>("open", folder, resumes);
  }
  std::string record(const std::filesystem::path& folder, const std::filesystem::path& file) const override {
    return call<std::string>("record", folder, file.string());
  }

  Progress resume(const Config& config, const std::filesystem::path& folder,
                  const RunControl& control) const override {
    if (config.is_built_in() && !call<bool>("has_code")) return Outside::resume(config, folder, control);
    control.on_start(folder);
    const std::function<bool()> must_stop = [&] { return control.stop != nullptr && *control.stop; };
    const std::function<void(Progress)> tell = [&](const Progress& progress) {
      const nb::gil_scoped_release unlocked;  // Another run's thread may want it, while it holds their lock.
      control.on_progress(progress);
    };
    const auto ended =
        call<std::optional<Progress>>("resume", control.home / folder, config.steps, control.threads->size(),
                                      control.device.name(), must_stop, tell);
    if (!ended) throw Interrupted();
    return *ended;
  }

  void translate_error() const override {
    try {
      throw;
    } catch (const nb::python_error& error) {
      const nb::gil_scoped_acquire locked;
      if (error.matches(nb::module_::import_("pullback._core").attr("InputError")))
        throw InputError(nb::cast<std::string>(nb::str(error.value())));
    } catch (...) {  // NOLINT(bugprone-empty-catch): it is the library's own.
    }
  }

 private:
  template <class Result, class... Arguments>
  Result call(const char* name, const Arguments&... arguments) const {
    const nb::gil_scoped_acquire locked;
    if (!flags.environment.empty() || flags.workers || flags.threads > 0)
      outside_.attr("take_flags")(flags.environment, flags.workers, flags.threads);
    const nb::object result = outside_.attr(name)(arguments...);
    if constexpr (std::is_same_v<Result, Config>) {
      return std::move(nb::cast<Config&>(result));
    } else {
      return nb::cast<Result>(result);
    }
  }

  nb::handle outside_;
};

}  // namespace pullback::python
