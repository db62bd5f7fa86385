package engine

import (
	"testing"
	"time"
)

func TestEachKindOfJobGoesAtItsOwnPace(t *testing.T) {
	jobs := []*Job{{Size: Size{"slow", 1}}, {Size: Size{"quick", 3}}, {Size: Size{"slow", 2}}, {Size: Size{"quick", 6}}, {Size: Size{"new", 8}}}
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
