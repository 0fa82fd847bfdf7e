#!/usr/bin/env bash
# rebuilt.sh CHECK builds a copy of the sources in another way. Each check takes minutes.
check=$1
# shellcheck source=tests/embedding/common.sh
source "$(dirname "$0")/common.sh"

mkdir pullback
tar -C "$root" --anchored --exclude=./{build,out,.git,.venv} -cf - . | tar -C pullback -xf -
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
if command -v ccache >/dev/null; then
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1
fi
# To save time, x86-64 gets one of its three sets.
one_set=()
[[ $(uname -m) != x86_64 ]] || one_set=(-DPULLBACK_CPU_KERNELS=baseline)
optimised=(-DCMAKE_BUILD_TYPE=Release "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG" -DPULLBACK_WERROR=ON -DPULLBACK_CUDA=OFF)

# A C++ host with no build type, another Eigen, and global flags that would ruin the library.
subdirectory() {
  take tests/embedding/hosts/subdirectory/. examples/embed examples/embed_c
  quietly cmake -S . -B build "${one_set[@]}" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  grep '"command"' build/compile_commands.json >commands
  grep 'CMakeFiles/embed' commands | forbid "the host's flags changed" ' -O| -DNDEBUG|-ffp-contract|-fPIC| -Wall| -w '
  [[ $(grep -c -v -e 'CMakeFiles/embed' -e ' -O2 ' commands) == 0 ]] || fail "the library is not optimised"
  forbid "more than the library is built" 'pullback_(cli|bench|.*_test)|/examples/|\.cu"' <commands
  forbid "packages were looked for" '^(CLI11|box2d|GTest|benchmark|Eigen3)_DIR|CLI11_HEADERS|CUDAToolkit' <build/CMakeCache.txt
  [[ ! -e build/_deps ]] || fail "something was fetched"
  quietly cmake --build build
  build/embed
  build/embed_c ppo
  build/embed_nan
  quietly cmake --install build --prefix installed
  [[ ! -e installed ]] || fail "pullback joined the host's install"
}

# A C host that fetches pullback, on a system that seems to lack the header libraries.
fetch_content() {
  needs git
  take tests/embedding/hosts/fetch_content/. examples/embed_c/main.c
  commit() { (cd "$1" && git init -q && git add -A && git -c user.name=test -c user.email=test@example.org commit -qm Test && git tag "$2"); }
  commit pullback release
  # Git finds these local copies at the addresses that the build asks for, and may use no network.
  mkdir -p mirror/{libeigen/eigen.git,nlohmann/json.git/single_include,marzer/tomlplusplus.git/include}
  cp -r /usr/include/eigen3/Eigen mirror/libeigen/eigen.git && commit mirror/libeigen/eigen.git 3.4.0
  cp -r /usr/include/nlohmann mirror/nlohmann/json.git/single_include && commit mirror/nlohmann/json.git v3.11.2
  cp -r /usr/include/toml++ mirror/marzer/tomlplusplus.git/include && commit mirror/marzer/tomlplusplus.git v3.3.0
  export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=2 GIT_CONFIG_{KEY_0,KEY_1}="url.file://$PWD/mirror/.insteadOf" \
    GIT_CONFIG_VALUE_0=https://gitlab.com/ GIT_CONFIG_VALUE_1=https://github.com/

  quietly cmake -S . -B build "${one_set[@]}" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG= -DURL="file://$PWD/pullback" \
    -DCMAKE_IGNORE_PATH='/usr/include;/usr/include/eigen3;/include;/include/eigen3'
  for name in eigen json toml; do [[ -e build/_deps/pullback_$name-src ]] || fail "$name was not fetched"; done
  quietly cmake --build build
  build/embed_c ppo
}

clang_shared() {
  needs clang++
  export CXX=clang++
  quietly cmake -S pullback -B build "${optimised[@]}" -DBUILD_SHARED_LIBS=ON
  quietly cmake --build build --target pullback pullback_kernels_test pullback_embedding_test
  ctest --test-dir build --output-on-failure --no-tests=error -R '^(kernels|embedding|symbols|installed)\.' -LE slow
}

aarch64() {
  needs aarch64-linux-gnu-g++ qemu-aarch64
  local toolchain=(--toolchain "$PWD/pullback/cmake/aarch64-linux-gnu.cmake")
  # Debian has GoogleTest's sources there.
  quietly cmake -S /usr/src/googletest -B gtest "${toolchain[@]}" -DBUILD_GMOCK=OFF --install-prefix "$PWD/arm"
  quietly cmake --build gtest --target install
  quietly cmake -S pullback -B build "${toolchain[@]}" "${optimised[@]}" -DCMAKE_PREFIX_PATH="$PWD/arm" \
    -DPULLBACK_WALKER=OFF -DPULLBACK_BENCHMARKS=OFF
  quietly cmake --build build --target pullback_kernels_test pullback_embedding_test
  ctest --test-dir build --output-on-failure --no-tests=error -R '^(kernels|embedding|symbols)\.neon'

  # Within a loop of fused multiply-adds, a tile must not touch the stack.
  aarch64-linux-gnu-objdump -dC --no-show-raw-insn "$(find build -name gemm.cpp.o)" |
    awk -f "$here/tile_spills.awk" | forbid "a tile spills its registers" .

  take examples/embed_c/main.c
  aarch64-linux-gnu-gcc -O2 -Ibuild/include main.c build/{c,runs,algos,nn,autodiff,envs,engine,kernels}/libpullback_*.a \
    -lstdc++ -lm -o embed_c
  qemu-aarch64 -L /usr/aarch64-linux-gnu embed_c ppo
}

"$check"
