#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'USAGE'
usage: ./build.sh [COMMAND]

  (none)       set up libtorch and build bin/advgap
  demo         build, then run the demo study into runs/demo
  dist         pack the program and its manual into dist/advgap.tar.gz
  test         run the tests
  test-full    run the tests and the slow checks
  go ARGS...   run the go command with libtorch's flags
  env          print those flags, for eval in a shell or an editor
USAGE
}

check_tools() {
  local compiler=${CXX:-g++}
  command -v go >/dev/null || die "Go is missing. Install Go 1.26 or later from https://go.dev/dl/."
  command -v "${compiler%% *}" >/dev/null ||
    die "the C++ compiler $compiler is missing. Install g++ 12 or later (Debian, Ubuntu: apt install g++; Fedora: dnf install gcc-c++), or set CXX."
  $compiler -std=c++20 -fsyntax-only -x c++ - <<<'#include <span>' 2>/dev/null ||
    die "$compiler cannot compile C++20. Install g++ 12 or later, and set CXX to it."
}

set_up() {
  check_tools
  find_libtorch
  libtorch_flags
  CGO_CXXFLAGS=$(printf '"%s" ' "${CXX_FLAGS[@]}")
  CGO_LDFLAGS=$(printf '"%s" ' "${LINK_FLAGS[@]}")
  export CGO_ENABLED=1 CGO_CXXFLAGS CGO_LDFLAGS
}

build() {
  set_up
  go build -o bin/advgap ./cmd/advgap
}

# These two may be relative to where the user stands.
[ -z "${LIBTORCH:-}" ] || LIBTORCH=$(realpath -ms "$LIBTORCH")
[ -z "${ADVGAP_TEST_DATA:-}" ] || ADVGAP_TEST_DATA=$(realpath -ms "$ADVGAP_TEST_DATA")
cd "$(dirname "$0")"
# shellcheck source=third_party/libtorch.sh
source third_party/libtorch.sh

case ${1:-build} in
build) build ;;
demo)
  build
  bin/advgap run demo "${@:2}"
  ;;
dist)
  set_up
  # shellcheck source=packaging/pack.sh
  source packaging/pack.sh
  pack dist/advgap.tar.gz
  ;;
test)
  set_up
  # One package at a time: libtorch already uses every core.
  go test -p 1 -timeout 20m "${@:2}" ./...
  ;;
test-full)
  set_up
  export LIBTORCH
  ADVGAP_TEST_FULL=1 go test -p 1 -timeout 3h "${@:2}" ./...
  ;;
go)
  set_up
  "$@"
  ;;
env)
  set_up
  printf 'export CGO_ENABLED=1 CGO_CXXFLAGS=%q CGO_LDFLAGS=%q\n' "$CGO_CXXFLAGS" "$CGO_LDFLAGS"
  ;;
help | -h | --help) usage ;;
*)
  usage >&2
  exit 2
  ;;
esac
