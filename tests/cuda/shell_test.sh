# shellcheck shell=bash
# Sourced by the tests that are scripts. It moves them to an empty folder.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# expect STATUS PATTERN COMMAND... requires that status, and a line of output that matches.
expect() {
  local output status=0
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" ]] && grep -Eq -- "$2" <<<"$output" && return
  printf '%s\nexited with %s, not %s, or lacks "%s":\n%s\n' "${*:3}" "$status" "$1" "$2" "$output"
  exit 1
}
