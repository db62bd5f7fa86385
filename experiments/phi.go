package experiments

import (
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/train"
)

// phiMeasure is the key of Φ in an epoch's measures. The same value also stands under a key that ends in its convention.
const phiMeasure = "log10_phi"

// measurePhi measures Φ for a training run's history, if it is given a convention.
func measurePhi(convention bounds.Convention) func(*models.Model) (map[string]float64, error) {
	if convention == "" {
		return nil
	}
	return func(m *models.Model) (map[string]float64, error) {
		if phi := bounds.Log10Phi(m, convention); phi != nil {
			return map[string]float64{phiMeasure: *phi, phiMeasure + "_" + string(convention): *phi}, nil
		}
		return nil, nil
	}
}

// keepOwnPhi drops from a record any Φ that an earlier study measured in another convention than the job asks for.
func (j *trainJob) keepOwnPhi(record *train.Record) {
	if record == nil || j.WatchPhi == "" {
		return
	}
	for _, e := range record.History {
		_, own := e.Measures[phiMeasure+"_"+string(j.WatchPhi)]
		if unnamed := len(e.Measures) == 1 && j.TrackPhi == j.WatchPhi; !own && !unnamed {
			delete(e.Measures, phiMeasure)
		}
	}
}

// asStored returns a training job in the form in which the store has it. Format version 1
// made the convention of Φ part of a job's identity, and such jobs are not to be done again.
func (j trainJob) asStored(s engine.Store) trainJob {
	for _, convention := range []bounds.Convention{j.WatchPhi, "", bounds.Operator, bounds.Kernel} {
		stored := j
		stored.TrackPhi = convention
		if s.Has(newJob("", settings{Train: &stored}).ID, engine.JobFile) {
			return stored
		}
	}
	return j
}
