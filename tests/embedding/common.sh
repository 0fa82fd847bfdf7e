#!/usr/bin/env bash
# What installed.sh and rebuilt.sh share. It moves to an empty folder with a space in its path.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=${here%/tests/embedding}
export CXX=${CXX:-c++} CC=${CC:-cc}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/a host"
cd "$scratch/a host"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Skips the test unless these programs are there.
needs() {
  for program in "$@"; do
    command -v "$program" >/dev/null && continue
    echo "Skipped, because $program is not installed"
    exit 77
  done
}

# Runs a command, and shows its output only if it fails.
quietly() { "$@" >"$scratch/log" 2>&1 || fail "$* said: $(tail -n 60 "$scratch/log")"; }

# forbid WHAT PATTERN fails if any line of its input matches.
forbid() { if LC_ALL=C grep -E "$2"; then fail "$1"; fi; }

# Copies projects here, so that they can reach nothing else in the checkout.
take() { for project in "$@"; do cp -r "$root/$project" .; done; }
