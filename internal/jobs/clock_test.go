package jobs

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/advgap/advgap/internal/testkit"
)

func TestAGPUsWarmUpIsNotTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := time.Minute
		took, err := (&Clock{onGPU: true}).seconds(func() error { time.Sleep(next); next = time.Second; return nil })
		testkit.OK(t, err)
		testkit.Near(t, "the seconds", took, 1, 0)
	})
}
