#!/usr/bin/env bash
# rebuilt.sh CHECK BUILD builds a copy of the sources in another way. Each check takes minutes.
check=$1 native=$(cd "$2" && pwd)/bin/pullback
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
  mkdir -p mirror/{libeigen/eigen.git,nlohmann/json.git/single_include,marzer/tomlplusplus.git/include,mapbox/protozero.git/include}
  cp -r /usr/include/eigen3/Eigen mirror/libeigen/eigen.git && commit mirror/libeigen/eigen.git 3.4.0
  cp -r /usr/include/nlohmann mirror/nlohmann/json.git/single_include && commit mirror/nlohmann/json.git v3.11.2
  cp -r /usr/include/protozero mirror/mapbox/protozero.git/include && commit mirror/mapbox/protozero.git v1.7.1
  cp -r /usr/include/toml++ mirror/marzer/tomlplusplus.git/include && commit mirror/marzer/tomlplusplus.git v3.3.0
  export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=2 GIT_CONFIG_{KEY_0,KEY_1}="url.file://$PWD/mirror/.insteadOf" \
    GIT_CONFIG_VALUE_0=https://gitlab.com/ GIT_CONFIG_VALUE_1=https://github.com/

  quietly cmake -S . -B build "${one_set[@]}" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG= -DURL="file://$PWD/pullback" \
    -DCMAKE_IGNORE_PATH='/usr/include;/usr/include/eigen3;/include;/include/eigen3'
  for name in eigen json toml protozero; do [[ -e build/_deps/pullback_$name-src ]] || fail "$name was not fetched"; done
  quietly cmake --build build
  build/embed_c ppo
}

clang_shared() {
  needs clang++
  export CXX=clang++
  quietly cmake -S pullback -B build "${optimised[@]}" -DBUILD_SHARED_LIBS=ON
  quietly cmake --build build --target pullback pullback_kernels_test pullback_embedding_test
  ctest --test-dir build --output-on-failure --no-tests=error -R '^(kernels|embedding|symbols|installed)\.' -E bench -LE slow
}

# like_native PROGRAM... trains with another system's program, kills it, resumes, exports, and trades runs with ours.
like_native() {
  local pendulum=(train ppo Pendulum-v1 --threads 2 --set checkpoint_seconds=0.05) victim
  quietly "$@" "${pendulum[@]}" --out whole
  # A random policy scores about -1200.
  learned() { "$@" --json | awk -F '"mean_return": *' '$2 + 0 > -250 && $2 + 0 < 0 { good = 1 } END { exit !good }' || fail "$*"; }
  learned "$@" eval whole

  "$@" "${pendulum[@]}" --steps 500000 --out killed 2>dying &
  victim=$!
  until [[ -e killed/metrics.csv ]] && (($(wc -l <killed/metrics.csv) > 30)); do
    kill -0 $victim || fail "it ended by itself: $(cat dying)"
    sleep 0.02
  done
  kill -STOP $victim
  "$@" train --resume killed 2>message && fail "two programs trained in one folder"
  grep locked message
  kill -KILL $victim
  wait $victim && fail "it ended before it was killed"
  cp -r killed theirs
  quietly "$@" train --resume killed
  for file in metrics.csv checkpoint.safetensors; do cmp {whole,killed}/$file; done

  for format in c onnx; do
    quietly "$@" export killed --format $format --out theirs.$format
    quietly "$native" export killed --format $format --out ours.$format
    cmp {ours,theirs}.$format
  done

  quietly "$native" train --resume theirs
  learned "$native" eval theirs
  quietly "$native" "${pendulum[@]}" --steps 50000 --out ours
  quietly "$@" train --resume ours --steps 600000
  learned "$@" eval ours
}

# build_and_embed FLAGS... leaves the program in installed/bin, and examples/embed in embed/build.
build_and_embed() {
  quietly cmake -S pullback -B build "${optimised[@]}" -DPULLBACK_TESTS=OFF -DPULLBACK_WALKER=OFF -DPULLBACK_MPI=OFF "$@"
  quietly cmake --build build
  quietly cmake --install build --prefix installed
  take examples/embed
  quietly cmake -S embed -B embed/build -DCMAKE_PREFIX_PATH="$PWD/installed" "$@"
  quietly cmake --build embed/build
}

libcxx() {
  needs clang++-16
  CXX=clang++-16 build_and_embed -DCMAKE_CXX_FLAGS=-stdlib=libc++
  readelf -d installed/bin/pullback | grep 'NEEDED.*libc++'
  embed/build/embed
  like_native installed/bin/pullback
}

windows() {
  needs x86_64-w64-mingw32-g++-posix wine
  export WINEPREFIX=$scratch/wine WINEDEBUG=-all
  # Their own folder has the C library's headers too.
  mkdir headers && cp -r /usr/include/{eigen3/Eigen,nlohmann,toml++,protozero,CLI} headers
  build_and_embed --toolchain "$PWD/pullback/cmake/x86_64-w64-mingw32.cmake" \
    -DPULLBACK_{EIGEN,JSON,TOML,PROTOZERO,CLI11}_HEADERS="$PWD/headers"
  wine embed/build/embed.exe
  like_native wine installed/bin/pullback.exe
  wineserver -k
}

# The kernels that MSVC and unknown processors get, and the newest Eigen and CMake.
newest() {
  needs micromamba
  quietly micromamba create -y -p "$scratch/newest" -c conda-forge 'eigen>=5' 'cmake>=4'
  local tools=$scratch/newest sets=()
  [[ $(uname -m) != x86_64 ]] || sets=('-DPULLBACK_CPU_KERNELS=scalar;baseline;avx2;avx512')
  quietly "$tools/bin/cmake" -S pullback -B build "${optimised[@]}" "${sets[@]}" -DCMAKE_INCLUDE_PATH="$tools/include"
  grep "^PULLBACK_EIGEN_HEADERS.*=$tools" build/CMakeCache.txt
  quietly "$tools/bin/cmake" --build build --target pullback_kernels_test
  "$tools/bin/ctest" --test-dir build --output-on-failure --no-tests=error -R '^(kernels|symbols)\.'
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
  aarch64-linux-gnu-gcc -O2 -Ibuild/include main.c build/{bindings/c,runs,algos,nn,autodiff,envs,engine,kernels}/libpullback_*.a \
    -lstdc++ -lm -o embed_c
  qemu-aarch64 -L /usr/aarch64-linux-gnu embed_c ppo
}

"$check"
