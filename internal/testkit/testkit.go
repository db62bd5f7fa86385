// Package testkit holds what the tests of several packages share.
package testkit

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "pgregory.net/rapid" // for its flags

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// Property tests are seeded, unless the command line says otherwise.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
}

// T is what the assertions need of a *testing.T or a *rapid.T.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Run calls f in a session, on the device that ADVGAP_TEST_DEVICE names or else
// the CPU, and fails the test if an operator fails.
func Run(t T, f func(s *torch.Session)) {
	t.Helper()
	device := torch.CPU
	if name := os.Getenv("ADVGAP_TEST_DEVICE"); name != "" {
		var err error
		device, err = torch.FindDevice(name)
		OK(t, err)
	}
	OK(t, torch.Run(device, func(s *torch.Session) error {
		f(s)
		return nil
	}))
}

// Data returns a path under ADVGAP_TEST_DATA, the folder of real data sets and
// checkpoints, or skips the test where that is unset.
func Data(t testing.TB, path string) string {
	t.Helper()
	root := os.Getenv("ADVGAP_TEST_DATA")
	if root == "" {
		t.Skipf("needs %s under ADVGAP_TEST_DATA, which is unset", path)
	}
	return filepath.Join(root, path)
}

// Full reports whether this is ./build.sh test-full.
func Full() bool { return os.Getenv("ADVGAP_TEST_FULL") != "" }

// Claims reports whether the tests of advgap's main claims are to run, in full or in the smaller form of .ci/claims.sh.
func Claims() bool { return Full() || os.Getenv("ADVGAP_TEST_CLAIMS") != "" }

// Slow skips the test except under ./build.sh test-full.
func Slow(t testing.TB) {
	t.Helper()
	if !Full() {
		t.Skip("slow: ./build.sh test-full runs it")
	}
}

// Claim skips the test unless [Claims] holds. The test must be listed in .ci/claims.sh.
func Claim(t testing.TB) {
	t.Helper()
	if !Claims() {
		t.Skip("slow: ./build.sh test-full runs it, and .ci/run a smaller form")
	}
}

// Sized returns full under ./build.sh test-full, and otherwise small.
func Sized[V any](small, full V) V {
	if Full() {
		return full
	}
	return small
}

// OK fails the test on an error.
func OK(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Refused checks that err is a user's mistake, in one line that has every part.
func Refused(t T, err error, parts ...string) {
	t.Helper()
	if !fault.Is(err) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %v, want a one-line refusal with %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("error %q lacks %q", err, part)
		}
	}
}

// Near checks that got is within tolerance of want.
func Near(t T, what string, got, want, tolerance float64) {
	t.Helper()
	if got != want && !(math.Abs(got-want) <= tolerance) {
		t.Fatalf("%s = %.9g, want %.9g within %g", what, got, want, tolerance)
	}
}

// AllNear checks that each element of got is within tolerance of want's.
func AllNear(t T, what string, got *torch.Tensor, want []float64, tolerance float64) {
	t.Helper()
	values := torch.Values[float64](got)
	if len(values) != len(want) {
		t.Fatalf("%s has %d elements, want %d", what, len(values), len(want))
	}
	for i, value := range values {
		if value != want[i] && !(math.Abs(value-want[i]) <= tolerance) {
			t.Fatalf("%s[%d] = %.9g, want %.9g within %g", what, i, value, want[i], tolerance)
		}
	}
}

// Must returns a value that cannot fail to be made.
func Must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}
