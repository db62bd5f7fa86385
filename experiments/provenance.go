package experiments

import (
	"encoding/json"
	"path/filepath"

	"github.com/advgap/advgap/models/checkpoint"
)

// provenance is what jobs need to know of how a model was made. It is zero for an imported one.
type provenance struct {
	InitialDigest   string   `json:"initial_sha256"`
	GeneratorDigest string   `json:"generator_sha256"`
	Images          int      `json:"images"`
	ImageSums       []string `json:"image_sums"` // of a few training images
	TestStops       int      `json:"test_stops"` // how often it or its start was stopped early by images of a test split
	Objective       float64  `json:"objective"`  // of a posterior, in its last epoch
	Trained         struct {
		Images source `json:"images"`
	} `json:"trained"`
}

func provenanceOf(path string) (p provenance, err error) {
	description, err := checkpoint.Describe(path)
	if p = readProvenance(description.Provenance); filepath.Base(path) == earlyStopFile && p.Images > 0 { // A file of the first release does not count its stop.
		p.TestStops = max(p.TestStops, 1)
	}
	return p, err
}

func readProvenance(stored checkpoint.Provenance) (p provenance) {
	if json.Unmarshal([]byte(canonical(stored)), &p) != nil {
		return provenance{} // A program may save a model with any provenance.
	}
	return p
}
