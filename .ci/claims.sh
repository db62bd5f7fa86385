#!/usr/bin/env bash
# Runs the tests of advgap's main claims in their smaller form, and fails if one skips although its inputs are there.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=third_party/libtorch.sh
source third_party/libtorch.sh
find_libtorch
export LIBTORCH
eval "$(./build.sh env)"

# Each line has a package, a test, and the variables that name its inputs.
claims="
./cmd/advgap        TestManual
./cmd/advgap        TestScripts/published                            ADVGAP_TEST_DATA
./packaging         TestInstall
./eval              TestAsStrongAsAutoAttack                         ADVGAP_TEST_DATA
./eval              TestTransferMatchesPyTorch                       ADVGAP_TEST_DATA
./eval              TestTransferMatchesTransferAttack                ADVGAP_TEST_DATA
./certify           TestAutoAttackBreaksNoCertifiedImage             ADVGAP_TEST_DATA
./models/checkpoint TestPublishedRepositoriesPredictAsTheirLibraries ADVGAP_TEST_DATA ADVGAP_TEST_PYTHON
"

packages=() tests=() pattern=
while read -r package test inputs; do
  [ -n "$package" ] || continue
  for input in $inputs; do
    [ -n "${!input:-}" ] || { echo "$test is left out, as $input is unset" && continue 2; }
  done
  packages+=("$package") tests+=("$test") pattern+="|^${test/\//\$/^}\$"
done <<<"$claims"

log=$(mktemp)
trap 'rm -f "$log"' EXIT
# The packages run side by side, on a thread each.
ADVGAP_TEST_CLAIMS=1 OMP_NUM_THREADS=1 go test -count 1 -timeout 20m -v -run "${pattern#|}" "${packages[@]}" | tee "$log" | grep -v '^=== '

status=0
for test in "${tests[@]}"; do
  grep -q -- "--- PASS: $test " "$log" || { echo "claims.sh: $test did not run" >&2 && status=1; }
done
# A page of the manual skips by itself, and only where a variable that one of its commands needs is unset.
if grep -- '--- SKIP: ' "$log" | grep -v 'TestManual/' >&2; then status=1; fi
while read -r input; do
  [ -z "${!input:-}" ] || { echo "claims.sh: a page of the manual skipped, though $input is set" >&2 && status=1; }
done < <(sed -n 's/.*skipped for want of \(\w*\):.*/\1/p' "$log")
exit $status
