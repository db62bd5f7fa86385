package run

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/jobs"
)

// trackedPhi matches the setting by which format version 1 made the convention of Φ part of a training's ID.
var trackedPhi = regexp.MustCompile(`,"track_phi":"(\w+)"`)

// upgradeJob returns today's ID of the training in a folder, and the convention of Φ if its ID used to hold one.
func upgradeJob(dir string) (id string, phi bounds.Convention) {
	begun, _ := engine.ReadIntact[engine.Begun](filepath.Join(dir, engine.JobFile)) // The audit reports a failure.
	if begun == nil {
		return "", ""
	}
	settings := canon.JSON(begun.Settings)
	if match := trackedPhi.FindStringSubmatch(settings); match != nil {
		return jobs.Hash("train", 1, strings.Replace(settings, match[0], "", 1)), bounds.Convention(match[1])
	}
	return begun.ID, ""
}

// formerFolders finds the trainings of a store whose folders have the name of an earlier ID, so that none is done again.
func formerFolders(store string) map[string]string {
	folders := map[string]string{}
	entries, _ := os.ReadDir(store) // A new run has no store yet.
	for _, entry := range entries {
		if name := entry.Name(); trainingFolder.MatchString("/" + name) {
			if id, _ := upgradeJob(filepath.Join(store, name)); id != "" && id != name && !(engine.Store{Path: store}).Has(id, engine.ResultFile) {
				folders[id] = name
			}
		}
	}
	return folders
}
