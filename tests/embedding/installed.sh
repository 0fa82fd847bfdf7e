#!/usr/bin/env bash
# installed.sh CHECK BUILD installs a build, moves the tree, and uses it as a host would.
check=$1 build=$(cd "$2" && pwd)
# shellcheck source=tests/embedding/common.sh
source "$(dirname "$0")/common.sh"

prefix=$PWD/moved/pullback
quietly cmake --install "$build" --prefix "$PWD/first"
mkdir moved && mv first "$prefix"
libdir=$(dirname "$(find "$prefix" -name pkgconfig)")
strict=(-pedantic -Wall -Wextra -Wconversion -Wshadow -Werror)

is_shared() { [[ -e $libdir/libpullback.so ]]; }

# build_host PROJECT FLAGS... leaves its programs in NAME/build.
build_host() {
  local name=${1##*/}
  take "$1"
  quietly cmake -S "$name" -B "$name/build" -DCMAKE_PREFIX_PATH="$prefix" "${@:2}"
  quietly cmake --build "$name/build"
}

# is_light PROGRAM BYTES: stripped, it is at most so large, and needs only the C and C++ runtimes.
is_light() {
  is_shared && return
  strip -o stripped "$1"
  echo "${1##*/} is $(wc -c <stripped) bytes"
  (($(wc -c <stripped) <= $2)) || fail "$1 is over $2 bytes"
  readelf -d stripped | sed -nE '/\[(lib(c|m|stdc\+\+|gcc_s|pthread)\.so|ld-linux)/d; /NEEDED/p' |
    forbid "$1 needs other libraries" .
}

embed() {
  build_host examples/embed
  embed/build/embed agent.safetensors
  embed/build/play agent.safetensors
  is_light embed/build/embed 3000000
  is_light embed/build/play 450000
}

# every_command PROGRAM ALGO ENV LEAST_RETURN [FLAG...]. The flags keep any other schedule constant.
every_command() {
  quietly "$1" train "$2" "$3" --out run
  "$1" eval run --json | tee score
  awk -F '"mean_return": *' -v least="$4" '$2 + 0 > least { good = 1 } END { exit !good }' score || fail "it did not learn"

  local brief=("$2" "$3" --set hidden=8 --set lr=0.001 "${@:5}")
  quietly "$1" train "${brief[@]}" --steps 4096 --seeds 2 --out whole
  quietly "$1" train "${brief[@]}" --steps 2048 --out halves
  quietly "$1" train --resume halves --steps 4096
  for run in whole/seed-0 halves; do quietly "$1" export $run --format c --out "${run%/*}.h"; done
  cmp whole.h halves.h
  quietly "$1" explain run
  quietly "$1" gradcheck "$2" "$3" --set hidden=8
  quietly "$1" report run whole --out both.html
}

own_command() {
  build_host examples/own_command
  every_command own_command/build/own_command ppo Hover 180
  quietly own_command/build/own_command train maml Hover --steps 1
}

custom_agent() {
  build_host examples/custom_agent
  every_command custom_agent/build/custom_agent dqn CartPole-v1 200 --set epsilon=0.5
}

# With no GPU, this shows that nvcc takes the example, and refuses a member that it could not run there.
gpu_environment() {
  needs nvcc
  [[ -e $prefix/include/pullback/envs/on_device.cuh ]] || exit 77
  build_host examples/gpu_environment
  quietly gpu_environment/build/gpu_environment train ppo Hover --set envs=16 --steps 200000 --out run
  gpu_environment/build/gpu_environment eval run --json | awk -F '"mean_return": *' '$2 + 0 > 180 { good = 1 } END { exit !good }'
  sed -i 's/PULLBACK_SHARED pb::Step/pb::Step/' gpu_environment/main.cu
  cmake --build gpu_environment/build >message 2>&1 && fail "a member for the host alone was accepted"
  grep "error: calling a __host__ function.*Hover::step" message
}

bench() {
  [[ -e $prefix/include/pullback/bench ]] || exit 77
  mkdir bench && cp "$root/bench/own_kernels.cpp" bench
  build_host tests/embedding/hosts/bench
  local rows=(bench/build/my_bench --benchmark_min_time=0 --gemm=5x6x7 --elements=99 '--benchmark_filter=^(Gemm/.*/NN/|Softsign)')
  "${rows[@]}" | tee rows
  [[ $(grep -cE '^(Gemm/5x6x7/NN/(mine|pullback|Eigen)|Softsign/99)\b' rows) == 4 ]] || fail "rows are missing"
  sed -i 's/+= p.a/-= p.a/' bench/own_kernels.cpp
  quietly cmake --build bench/build
  ! "${rows[@]}" >rows 2>&1 || fail "a wrong kernel was timed"
}

custom_op() {
  build_host examples/custom_op
  custom_op/build/custom_op
}

c_example() {
  build_host examples/embed_c -DCMAKE_C_FLAGS="-std=c99 ${strict[*]}"
  for algorithm in ppo ddpg td3; do embed_c/build/embed_c "$algorithm"; done
  is_light embed_c/build/embed_c 3500000
}

pkg_config() {
  needs pkg-config
  take examples/embed_c/main.c tests/embedding/hosts/{twelve.cpp,act.c}
  local flags=()
  # pkg-config escapes the space in the path for a shell.
  eval "flags=($(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs pullback))"
  export LD_LIBRARY_PATH=$libdir

  "$CXX" -std=c++20 twelve.cpp "${flags[@]}" -o twelve
  [[ $(./twelve) == 12 ]] || fail "the second derivative of x^3 at 2 came out as $(./twelve)"

  "$CXX" -std=c++11 -fno-exceptions -fno-rtti "${strict[@]}" -x c++ main.c "${flags[@]}" -o no_exceptions
  ./no_exceptions ppo 1 agent.safetensors
  ./no_exceptions a2c 2>message && fail "an unknown algorithm was accepted"
  grep "unknown algorithm 'a2c'" message

  "$CC" -std=c99 "${strict[@]}" act.c "${flags[@]}" -o act
  ./act agent.safetensors
  is_light act 500000
  "$CC" -shared -fPIC -Wl,--no-undefined main.c "${flags[@]}" -o plug-in.so
}

components() {
  build_host tests/embedding/hosts/components
  CUDA_VISIBLE_DEVICES='' components/build/components | tee found
  local listed
  listed=$(CUDA_VISIBLE_DEVICES='' "$prefix/bin/pullback" list)
  # The installed program says what this build has.
  grep -q nvcc <<<"$listed" || grep -q '^cuda' found || fail "the component cuda was not found"
  ! grep -q '^ *BipedalWalker-v3 ' <<<"$listed" || grep -q '^walker' found || fail "the component walker was not found"

  cmake components/build -DREQUIRE=cudda >message 2>&1 && fail "an unknown component was found"
  grep "no component cudda" message
  grep -rlF -e "$root" -e "$build" "$libdir/cmake" "$libdir/pkgconfig" && fail "the package names the checkout"
  return 0
}

symbols() {
  nm -C -A "$libdir"/libpullback* >symbols
  grep -q ' pullback_agent_create$' symbols || fail "nm listed nothing of use"
  forbid "these could clash with a host's own copy" '[^[:alnum:]_](Eigen|nlohmann|toml)::' <symbols
  local output='std::w?(cout|cerr|clog)|std(out|err)|(__)?v?f?printf(_chk)?|puts|putchar|perror|syslog'
  local endings='_?exit|_Exit|quick_exit|abort|raise|kill|signal|sigaction|sigprocmask|pthread_sigmask|fork|system|popen'
  local modes='fe(set|enable|disable|hold|update).*|setlocale|std::locale::global.*|setenv|putenv|chdir|umask|s?rand'
  # nvcc gives each device-only function a host twin that exits, and the shared component holds NVIDIA's runtime.
  # A pool's own threads take on their caller's floating-point mode.
  # The command line and the benchmarks are no guests.
  LC_ALL=C grep -Ev 'libpullback_(cli|bench)|libpullback_cuda\.(a.* U exit|so)|(:helpers\.cpp\.o|libpullback\.so.*): +U fesetenv' symbols |
    forbid "a guest does not call these" " U ($output|$endings|$modes)(@.*)?$"
  # Disassembling archives takes ten times as long.
  local libraries=("$libdir"/libpullback*)
  is_shared || {
    "$CXX" -shared -o whole.so -Wl,--whole-archive,-z,muldefs "${libraries[@]}" -Wl,--no-whole-archive
    libraries=(whole.so)
  }
  objdump -d --no-show-raw-insn "${libraries[@]}" | forbid "these set the floating-point mode" 'ldmxcsr|msr\s+fpcr'
}

# MPI's adapter is the exception, so no other header may include that. Only nvcc reads those that need CUDA's.
headers() {
  local header
  while read -r header; do
    [[ $header =~ ^[a-z_]+$ || $header =~ ^(stddef|cuda_[a-z_]+)\.h$ || (-e $prefix/include/$header && $header != pullback/mpi/*) ]] ||
      fail "a public header includes <$header>, which is neither standard nor installed"
  done < <(grep -rhE --exclude-dir=mpi '^\s*#\s*include' "$prefix/include" | sed -E 's/.*[<"](.*)[>"].*/\1/' | sort -u)
  [[ -e $prefix/include/pullback/pullback.h ]] || fail "the main header is not installed"
}

# An exported policy with memory, as firmware for a core with a floating-point unit and for one without.
cortex_m() {
  needs arm-none-eabi-gcc
  needs qemu-system-arm
  take tests/embedding/hosts/firmware{,_twin}.c
  quietly "$prefix/bin/pullback" train ppo Pendulum-v1 --steps 20000 --set memory=32 --set activation=tanh --out run
  quietly "$prefix/bin/pullback" export run --format c --out policy.h
  local flags=() board
  eval "flags=($(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs pullback))"
  "$CC" firmware_twin.c "${flags[@]}" -o twin
  LD_LIBRARY_PATH=$libdir ./twin >expected

  for core in 'mps2-an386 -mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16' 'microbit -mcpu=cortex-m0'; do
    read -r board core <<<"$core"
    read -ra flags <<<"$core"
    arm-none-eabi-gcc "${flags[@]}" -mthumb -std=c99 -Os "${strict[@]}" -Wdouble-promotion --specs=nano.specs -nostartfiles \
      -Wl,--gc-sections,--entry=reset,--undefined=vectors,--section-start=.vectors=0,-Ttext=8,-Tdata=0x20000000 firmware.c -lm -o firmware
    arm-none-eabi-nm firmware >symbols
    forbid "the firmware uses a heap" 'alloc|free|sbrk' <symbols
    forbid "the firmware uses doubles" '__aeabi_(d|f2d)' <symbols
    timeout 60 qemu-system-arm -machine "$board" -display none -semihosting -kernel firmware 2>printed
    head -n 100 printed | paste - expected | awk '($1 - $2) ^ 2 <= 100 { ++good } END { exit good != 100 }' ||
      fail "on the $board it acts otherwise than the library"
    echo "$core: $(arm-none-eabi-size firmware | awk 'NR == 2 { print $1 + $2 }') bytes of flash, $(tail -n 1 printed) of stack"
  done
}

"$check"
