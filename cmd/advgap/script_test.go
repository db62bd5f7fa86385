package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// The exit statuses that the manual gives.
const failed, badInput, interrupted = 1, 2, 130

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"advgap": main}) }

// TestScripts runs testdata/script as a user would. In a script, $ROOT is the
// checkout, and under the condition [data], $DATA is the folder of real data.
func TestScripts(t *testing.T) {
	root, err := filepath.Abs("../..")
	testkit.OK(t, err)
	data := os.Getenv("ADVGAP_TEST_DATA")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "ROOT="+root, "DATA="+data, "HOME="+env.WorkDir,
				"OMP_NUM_THREADS=1", // the scripts run side by side
				"LD_LIBRARY_PATH="+os.Getenv("LD_LIBRARY_PATH"))
			return nil
		},
		Condition: func(name string) (bool, error) {
			holds, known := map[string]bool{
				"full":   testkit.Full(),
				"claims": testkit.Claims(),
				"data":   data != "",
				"cuda":   torch.Library().CUDA,
			}[name]
			if !known {
				return false, errors.New("unknown condition " + name)
			}
			return holds, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"field": field, "refused": refused},
	})
}

// refused runs "refused TEXT ARGS...": advgap must exit with status 2, and print
// nothing but one line that holds the text.
func refused(ts *testscript.TestScript, _ bool, args []string) {
	var exit *exec.ExitError
	if err := ts.Exec("advgap", args[1:]...); !errors.As(err, &exit) || exit.ExitCode() != badInput {
		ts.Fatalf("got %v, want exit status %d", err, badInput)
	}
	if message := ts.ReadFile("stdout") + ts.ReadFile("stderr"); strings.Count(message, "\n") != 1 || !strings.Contains(message, args[0]) {
		ts.Fatalf("want one line with %q", args[0])
	}
}
