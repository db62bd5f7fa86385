// Package packaging_test tests the ways to install advgap.
package packaging_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

// fakes makes a package whose program prints the name of the libtorch that it has loaded, and its arguments.
const fakes = `
libtorch() { # FOLDER MINOR FUNCTION
  mkdir -p "$1"/{lib,include/torch/headeronly}
  printf '#define TORCH_VERSION_%s\n' "MAJOR 2" "MINOR $2" "PATCH 0" >"$1/include/torch/headeronly/version.h"
  gcc -shared -fPIC -x c - -o "$1/lib/libtorch_cpu.so" <<<"const char* $3(void) { return \"$1\"; }"
  gcc -shared -x c /dev/null -o "$1/lib/libc10.so"
}
for name in original chosen own python partial; do libtorch $name 13 name; done
libtorch older 10 name
libtorch unlike 13 other_name
rm partial/lib/libc10.so

mkdir -p package/{bin,libexec} path
cp "$1/launcher" package/bin/advgap
cp "$1/../third_party/libtorch.sh" package/libexec
ln -s ../package/bin/advgap path
printf '%s\n' 2.13.0 cpu_mkl "$PWD/original" >package/libexec/built-against
gcc -x c - -o package/libexec/advgap -Loriginal/lib -Wl,--no-as-needed,--enable-new-dtags,-rpath,"$PWD/original/lib" -ltorch_cpu -lc10 <<'C'
#include <stdio.h>
const char* name(void);
int main(int count, char** args) { printf("%s runs [%s]", name(), args[count - 1]); }
C
printf '#!/bin/sh\necho "$PYTORCH"\n' >path/python3
chmod +x path/python3
`

func TestTheLauncherFindsLibtorchOrSaysWhatToDo(t *testing.T) {
	here, err := os.Getwd()
	testkit.OK(t, err)
	dir := filepath.Join(t.TempDir(), "two words")
	testkit.OK(t, os.Mkdir(dir, 0o777))
	bash := func(script string) (string, error) {
		shell := exec.Command("bash", "-euc", "unset LIBTORCH; PATH=$PWD/path:$PATH; "+script, "bash", here)
		shell.Dir = dir
		out, err := shell.CombinedOutput()
		return string(out), err
	}
	if out, err := bash(fakes); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	// A case's files stay for those after it.
	for _, c := range []struct{ setting, runs, fault string }{
		{setting: "", runs: "original"},
		{setting: "PYTORCH=$PWD/older", runs: "original"},
		{setting: "PYTORCH=$PWD/python", runs: "python"},
		{setting: "ln -s ../own package/libtorch; PYTORCH=$PWD/python", runs: "own"},
		{setting: "LIBTORCH=chosen LD_LIBRARY_PATH=$PWD/older/lib", runs: "chosen"},
		{setting: "LIBTORCH=nowhere", fault: "nowhere): there is no such folder"},
		{setting: "LIBTORCH=path", fault: "path): it has no lib/libtorch_cpu.so"},
		{setting: "LIBTORCH=older", fault: "older): it is version 2.10.0"},
		{setting: "LIBTORCH=unlike", fault: "unlike): it was compiled in another way, and lacks the symbol name"},
		{setting: "LIBTORCH=partial", fault: "partial): it lacks libc10.so"},
		{setting: "rm -r original package/libtorch; PYTORCH=$PWD/older", fault: "older): it is version 2.10.0\n  the one that it was built against"},
	} {
		out, err := bash(c.setting + ` advgap "a b"`)
		if c.fault == "" && (err != nil || out != fmt.Sprintf("%s runs [a b]", c.runs)) {
			t.Errorf("%s: got %v and %q, want it to run on %s", c.setting, err, out, c.runs)
		}
		if c.fault != "" && (err == nil || !strings.Contains(out, c.fault) || !strings.Contains(out, "'libtorch=2.13.0=cpu_mkl*'")) {
			t.Errorf("%s: got %v and %q, want a failure with %q and the command that installs libtorch", c.setting, err, out, c.fault)
		}
	}
}
