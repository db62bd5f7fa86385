# shellcheck shell=bash
# Functions that take the place of the manual's commands, to make them quick.
# Any other command runs as it is written.
set -Eeuo pipefail
blame() { echo "failed at $0, line ${BASH_LINENO[-1]}: $1" >&2; }
trap 'blame "$BASH_COMMAND"' ERR

# A page that writes to ~ must not reach the real one, but Go keeps its caches.
GOCACHE=$(command go env GOCACHE) GOMODCACHE=$(command go env GOMODCACHE) GOENV=$(command go env GOENV)
export GOCACHE GOMODCACHE GOENV HOME=$PWD ADVGAP_CACHE=$PWD/cache

ran() { echo "ran by ${SECONDS}s: $*" >&2; }
covered() { echo "covered by $1: ${*:2}" >&2; }

# needs VARIABLE COMMAND... fails, and has the test say so, if the variable is unset.
needs() {
  [ -n "${!1:-}" ] && return
  echo "skipped for want of $1: ${*:2}" >&2
  return 1
}

# The smaller form, which .ci/run runs, takes fewer images, only plans the long studies, and leaves the benchmark out.
is_small() { [ -z "${ADVGAP_TEST_FULL:-}" ]; }

advgap() {
  case "$*" in
  *--help* | *--dry-run*) command advgap "$@" ;;
  *hf:*) covered TestPublishedRepositoriesPredictAsTheirLibraries advgap "$@" && return ;;
  *.pt2*) covered TestScripts/exported advgap "$@" && return ;;
  *.onnx*) covered TestScripts/onnx advgap "$@" && return ;;
  run\ *slurm*)
    needs ADVGAP_TEST_SLURM advgap "$@" || return 0
    on_slurm "$@"
    ;;
  run\ *cuda*) study "${@/#cuda:*/cpu,cpu}" ;;
  run\ * | mirror\ *) study "$@" ;;
  train\ *) command advgap "$@" --epochs 1 --limit 200 ;;
  eval\ * | transfer\ * | bound\ * | certify\ *)
    if is_small && [[ $* != *--examples* ]]; then set -- "$@" --limit 20; fi
    command advgap "$@"
    ;;
  import\ resnet2b.pth*) # only a trained network lets the data decide
    needs ADVGAP_TEST_DATA advgap "$@" || { cp b.safetensors resnet2b.safetensors && return; }
    cp "$ADVGAP_TEST_DATA"/{checkpoints/abcrown/resnet2b.pth,data/cifar-10-sample.tar.gz} .
    command advgap "$@"
    ;;
  *) command advgap "$@" ;;
  esac
  ran advgap "$@"
}

# study checks a command as it is written, and then runs it with each change that it takes.
# A study refuses those that would have no effect, such as epochs for finished models.
study() {
  local change
  command advgap "$@" --dry-run >/dev/null
  if is_small && [[ $0 = @(results|papers).md || $* = *--device* || $2 = quick-bounds ]]; then return; fi
  set -- "${@/#0,1,2/0}" # one seed
  case $2 in # these sweep over 150 models
  wang-farnia-spectral) set -- "$@" --set 'beta=[inf, 1]' ;;&
  wang-farnia-*) set -- "$@" --set data=svhn --set 'attacks={name: pgd, eps: 5%}' ;;
  esac
  for change in seeds=0 images.{train=20,validation=10,report=10} {,target_}training.epochs=1 \
    {substitutes,targets}.width=0.05 {attacks,eval_attacks,bounds.attack}.steps=1; do
    if command advgap "$@" --set "$change" --dry-run &>/dev/null; then set -- "$@" --set "$change"; fi
  done
  command advgap "$@"
}

# on_slurm submits to the one node of .ci/slurm.sh. Once its queue is empty, nothing may be left to submit.
on_slurm() {
  export SLURM_CONF=$ADVGAP_TEST_SLURM
  study "$@" --set 'slurm={partition: main}'
  while [ -n "$(squeue --noheader)" ]; do sleep 1; done
  study "$@" --set 'slurm={partition: main}'
  [ -z "$(squeue --noheader)" ]
}

# build.sh writes under the clone, wherever it is called from.
bin/extend() {
  "$ROOT/bin/extend" "$@"
  ran bin/extend "$@"
}

./build.sh() {
  case "$*" in
  test | test-full | test-wheels | go\ test\ *) covered "the suite that this test is part of" ./build.sh "$@" && return ;;
  go\ run\ ./bench/memory*) covered "no test, as it writes gigabytes" ./build.sh "$@" && return ;;
  dist) covered TestInstall ./build.sh dist && return ;;
  demo)
    if is_small; then covered TestInstall ./build.sh demo && return; fi
    "$ROOT/build.sh" demo --out "$PWD/runs/demo" --set images.train=20 --set={,target_}training.epochs=1
    ;;
  *) "$ROOT/build.sh" "$@" ;;
  esac
  ran ./build.sh "$@"
}

git() { if [ "$1" = config ]; then covered TestInstall git "$@"; else command git "$@"; fi; }
go() { if [ "$1" = install ]; then covered TestInstall go "$@"; else command go "$@"; fi; }
pip() { covered .ci/run pip "$@"; }
.ci/slurm.sh() { covered .ci/run .ci/slurm.sh "$@"; }
.ci/run() { covered CI .ci/run; }

# The benchmark runs its smallest row, with the PyTorch of ADVGAP_TEST_PYTHON.
benchmark() {
  if is_small; then covered "./build.sh test-full" "$@" && return; fi
  needs ADVGAP_TEST_PYTHON "$@" || return 0
  [ $# -gt 1 ] && [[ $2 != -* ]] || set -- "$1" pgd-resnet20 "${@:2}"
  PATH=$(dirname "$(command -v "$ADVGAP_TEST_PYTHON")"):$PATH DEVICE=cpu command "$@" --no-compile
  ran "$@"
}

bench/run() { benchmark "$ROOT/bench/run" "$@"; }
gpu-check/gpu-check() { benchmark gpu-check/gpu-check "$@"; }

bench/bundle() {
  if is_small; then covered "./build.sh test-full" bench/bundle && tar -czf gpu-check.tar.gz -T /dev/null && return; fi
  "$ROOT/bench/bundle"
  cp "$ROOT/dist/gpu-check.tar.gz" .
  ran bench/bundle
}
