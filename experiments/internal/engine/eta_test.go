package engine

import (
	"testing"
	"time"
)

func TestEachKindOfJobGoesAtItsOwnPace(t *testing.T) {
	jobs := []*Job{{Pace: "slow", Size: 1}, {Pace: "quick", Size: 3}, {Pace: "slow", Size: 2}, {Pace: "quick", Size: 6}, {Pace: "new", Size: 8}}
	f := newForecast(jobs)
	if f.remaining() != 0 {
		t.Error("it knows a time before any job is done")
	}
	for i, took := range []time.Duration{9 * time.Second, 3 * time.Second} {
		f.timed(jobs[i], took)
		f.drop(jobs[i])
	}
	if got, want := f.remaining(), (2*9+6*1+8*3)*time.Second; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
