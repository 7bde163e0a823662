# Sourced by the other scripts, which then run from the top of the project and stop at a failure.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$CMAKE_BUILD_PARALLEL_LEVEL}

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "error: $*"
  exit 1
}

# Shows a command as one would type it, then runs it.
show() {
  local word line='$'
  for word in "$@"; do
    if [[ $word == *' '* ]]; then line+=" \"$word\""; else line+=" $word"; fi
  done
  printf '\n%s\n' "$line"
  "$@"
}

# configure PRESET [CMAKE_OPTION...]
# Every script uses the same flags, so that none compiles again what another has built.
configure() {
  cmake --preset "$@" -DNEEDLE_WERROR="${NEEDLE_WERROR:-OFF}" --log-level=WARNING >/dev/null
}
