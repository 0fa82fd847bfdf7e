# The system's packages come first. A pinned release is fetched only where one is missing.
include(FetchContent)

function(pullback_require package version url tag)
  FetchContent_Declare(${package} GIT_REPOSITORY ${url} GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM
                       FIND_PACKAGE_ARGS ${version} CONFIG GLOBAL)
  FetchContent_MakeAvailable(${package})
endfunction()

find_package(Threads REQUIRED)
pullback_require(Eigen3 3.4 https://gitlab.com/libeigen/eigen.git 3.4.0)
pullback_require(nlohmann_json 3.11 https://github.com/nlohmann/json.git v3.11.2)
pullback_require(tomlplusplus 3.3 https://github.com/marzer/tomlplusplus.git v3.3.0)
pullback_require(CLI11 2.1 https://github.com/CLIUtils/CLI11.git v2.1.2)
