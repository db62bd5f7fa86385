package reg

// EarlyStop picks the epoch of best validation accuracy, the earliest among
// equals. The zero value has seen no epoch.
type EarlyStop struct {
	Epoch    int     `json:"epoch"` // from 1
	Accuracy float64 `json:"accuracy"`
}

// Observe records an epoch, and reports whether it is the best so far.
func (e *EarlyStop) Observe(epoch int, accuracy float64) bool {
	best := e.Epoch == 0 || accuracy > e.Accuracy
	if best {
		*e = EarlyStop{Epoch: epoch, Accuracy: accuracy}
	}
	return best
}
