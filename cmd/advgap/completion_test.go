package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

// tabs load the file "script", and print what it offers for $LINE. bash and zsh complete
// only at a terminal, so the builtins that would talk to one are replaced.
var tabs = map[string]string{
	"bash": `source ./script; read -ra COMP_WORDS <<<"${LINE}_"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); typed=${COMP_WORDS[-1]%_}
		compopt() { compgen -f -- "$typed"; }; _advgap advgap "$typed"; printf '%s\n' "${COMPREPLY[@]}"`,
	"zsh": `compdef() { complete=$1 }; compset() { false }; compadd() { print -l -- ${(M)@:#$PREFIX?*} | grep -vx -- -- }; _files() { compadd * }
		source ./script; words=("${(@s: :)LINE}") CURRENT=$#words PREFIX=$words[-1]; $complete; true`,
	"fish": `source script; complete -C "$LINE" | cut -f 1`,
}

func TestTabOffersCommandsFlagsPresetsAndFiles(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			dir := t.TempDir()
			script, err := exec.Command("advgap", "completion", shell).Output()
			testkit.OK(t, err)
			testkit.OK(t, os.WriteFile(filepath.Join(dir, "script"), script, 0o666))
			testkit.OK(t, os.WriteFile(filepath.Join(dir, "deep.yaml"), nil, 0o666))
			for line, want := range map[string]string{
				"advgap d":                 "data doctor",
				"advgap t":                 "train transfer",
				"advgap --":                "--help --version",
				"advgap data f":            "fetch",
				"advgap data fetch cif":    "cifar10 cifar100",
				"advgap data list --":      "--help --json",
				"advgap completion ":       "bash fish zsh",
				"advgap run de":            "deep.yaml demo",
				"advgap run demo --out de": "deep.yaml",
				"advgap eval de":           "deep.yaml",
				"advgap eval model --sp":   "--split",
			} {
				tab := exec.Command(shell, "-c", tabs[shell])
				tab.Dir, tab.Env = dir, append(os.Environ(), "LINE="+line, "HOME="+filepath.Dir(dir))
				out, err := tab.CombinedOutput()
				if got := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out)))); err != nil || strings.Join(got, " ") != want {
					t.Errorf("%q: got %q and %v, want %q", line, got, err, want)
				}
			}
		})
	}
}
