#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'USAGE'
usage: ./build.sh [COMMAND]

  (none)       set up libtorch and build bin/advgap
  demo         build, then run the demo study into runs/demo
  dist         pack the program and its manual into dist/advgap.tar.gz
  test         run the tests
  test-full    run the tests, the slow checks and test-wheels
  test-wheels  run the tests against PyTorch's CUDA wheels: 2.10, and the newest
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

# One package at a time: libtorch already uses every core.
run_tests() {
  # The packages run side by side, on a thread each. The kernels are then tested on several.
  OMP_NUM_THREADS=1 go test "$@" ./...
  go test -p 1 -count 1 "$@" ./torch ./models
  ADVGAP_TEST_DEVICE=cuda go test -p 1 -tags mockgpu "$@" ./torch ./bench/device
}

# Each wheel takes up to 7 GB under third_party. None needs a GPU.
test_wheels() {
  local newest version
  newest=$(python3 -m pip index versions torch | sed -n '1s/.*(\(.*\))/\1/p') || die "pip cannot tell the newest version of PyTorch; check Python and the network."
  for version in "$LIBTORCH_CUDA_VERSION" "$newest"; do
    LIBTORCH=$PWD/third_party/libtorch-wheel-$version
    if [ ! -d "$LIBTORCH/lib" ]; then
      rm -rf "$LIBTORCH"
      install_wheel "$LIBTORCH" "$version"
    fi
    set_up
    [[ $CGO_CXXFLAGS = *-DADVGAP_CUDA* ]] || die "the code for CUDA graphs would not be compiled against PyTorch $version."
    run_tests -timeout 20m "$@"
  done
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
  run_tests -timeout 20m "${@:2}"
  ;;
test-full)
  set_up
  export LIBTORCH
  ADVGAP_TEST_FULL=1 run_tests -timeout 3h "${@:2}"
  test_wheels "${@:2}"
  ;;
test-wheels) test_wheels "${@:2}" ;;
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
