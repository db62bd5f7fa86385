package stats

import "gonum.org/v1/gonum/stat"

// Blocked compares each later row's mean with the first row's, in a randomised block design whose columns
// are the blocks. The error is the residual of the two-way analysis of variance, pooled over all the rows.
func Blocked(rows [][]float64) (changes []Estimate) {
	n, all := float64(len(rows[0])), 0.0
	blocks := make([]float64, len(rows[0]))
	for _, row := range rows {
		for j, value := range row {
			blocks[j], all = blocks[j]+value/float64(len(rows)), all+value/n/float64(len(rows))
		}
	}
	squares, freedom := 0.0, (n-1)*float64(len(rows)-1)
	for _, row := range rows {
		for j, value := range row {
			residual := value - stat.Mean(row, nil) - blocks[j] + all
			squares += residual * residual
		}
	}
	for _, row := range rows[1:] {
		change := Estimate{Value: new(stat.Mean(row, nil) - stat.Mean(rows[0], nil))}
		if squares > 1e-24 {
			change = student(*change.Value, 2*squares/freedom/n, freedom)
		}
		changes = append(changes, change)
	}
	return changes
}
