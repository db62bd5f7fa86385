package engine

import "time"

// A forecast tells the time that is left from the pace of the jobs that are done.
type forecast struct {
	left, done, seconds map[string]float64 // sizes and times, by Size.Pace
}

func newForecast(pending []*Job) forecast {
	f := forecast{map[string]float64{}, map[string]float64{}, map[string]float64{}}
	for _, j := range pending {
		f.left[j.Size.Pace] += j.Size.Work
	}
	return f
}

// drop takes a job out of what is left, and timed counts it as done here.
func (f forecast) drop(j *Job) { f.left[j.Size.Pace] -= j.Size.Work }

func (f forecast) timed(j *Job, took time.Duration) {
	f.done[j.Size.Pace] += j.Size.Work
	f.seconds[j.Size.Pace] += took.Seconds()
}

// remaining is the time for one worker, or 0 if too little is known. A kind that has not been timed goes at the mean pace.
func (f forecast) remaining() time.Duration {
	var done, seconds, left, toDo float64
	for pace := range f.done {
		done, seconds = done+f.done[pace], seconds+f.seconds[pace]
	}
	for pace, size := range f.left {
		if toDo += size; f.done[pace] > 0 {
			left += size * f.seconds[pace] / f.done[pace]
		} else if done > 0 {
			left += size * seconds / done
		}
	}
	if 20*done < toDo && seconds < 60 { // The time of a few small jobs is mostly that of opening their files.
		return 0
	}
	return time.Duration(left * float64(time.Second))
}
