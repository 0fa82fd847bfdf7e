#!/usr/bin/env bash
# programs.sh RELEASE BUILD [COMPONENT...] installs a build, and builds and runs a release's programs against it.
release=$1 build=$(cd "$2" && pwd) components=$(IFS=';' && echo "${*:3}")
# shellcheck source=tests/embedding/common.sh
source "$(dirname "$0")/../embedding/common.sh"

quietly cmake --install "$build" --prefix "$PWD/pullback"
take tests/promises
quietly cmake -S "promises/$release" -B build -DCMAKE_PREFIX_PATH="$PWD/pullback" -DCOMPONENTS="$components"
quietly cmake --build build --parallel 1
ctest --test-dir build --output-on-failure --no-tests=error
