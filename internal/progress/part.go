package progress

// Fine is the units of a bar for each item, where the bar is to move within one.
const Fine = 1000

// A Part is told which share of some work is done, from 0 to 1.
type Part func(share float64)

// Part returns the next n units of the bar's work. They count as their share rises, and never go back.
func (b *Bar) Part(n int64) Part {
	var done int64
	return func(share float64) {
		now := max(done, int64(min(share, 1)*float64(n)))
		b.Add(now - done)
		done = now
	}
}

// Between returns the work that takes p from one share to another.
func (p Part) Between(from, to float64) Part {
	return func(share float64) { p(from + share*(to-from)) }
}
