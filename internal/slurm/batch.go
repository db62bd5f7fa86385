package slurm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A batch is one call of sbatch. It is stored under its name, which is also its
// name in Slurm's queue, so the queue's tasks can be traced back to their jobs.
type batch struct {
	Run     string   `json:"run"`
	Store   string   `json:"store"`
	Jobs    []string `json:"jobs"` // one a task; nil for the report
	Options []string `json:"options"`
	Script  string   `json:"script"`
}

func (b *batch) name() string {
	kind := "report"
	if b.Jobs != nil {
		kind, _, _ = strings.Cut(b.Jobs[0], "-")
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%q", *b))
	return fmt.Sprintf("advgap-%s-%x", kind, hash[:8])
}

func (s submitter) path(name string) string { return filepath.Join(s.store, folder, name+".json") }

// find returns the batch of this store with a name, or nil.
func (s submitter) find(name string) *batch {
	var b batch
	text, err := os.ReadFile(s.path(name))
	if err != nil || json.Unmarshal(text, &b) != nil || b.Store != s.store { // a copied store's tasks work on the original
		return nil
	}
	return &b
}

const (
	arrayScript = `#!/bin/sh
export OMP_NUM_THREADS="${OMP_NUM_THREADS:-$SLURM_CPUS_ON_NODE}"
set -- %s
shift "$SLURM_ARRAY_TASK_ID"
exec %s task --device %s %s "$1"
`
	reportScript = `#!/bin/sh
exec %s report %s
`
)

func (s submitter) batch(jobs []string) *batch {
	b := &batch{Run: s.dir, Store: s.store, Jobs: jobs, Options: []string{"--requeue", "--open-mode=append"}}
	add := func(wanted bool, format string, value any) {
		if wanted {
			b.Options = append(b.Options, fmt.Sprintf(format, value))
		}
	}
	onGPU := s.GPUs != "" && s.GPUs != "0"
	add(s.Partition != "", "--partition=%s", s.Partition)
	add(onGPU, "--gres=gpu:%s", s.GPUs) // for the report too, as many GPU partitions take nothing else
	add(s.CPUs > 0, "--cpus-per-task=%d", s.CPUs)
	add(s.Time != "", "--time=%s", s.Time)
	add(s.Memory != "", "--mem=%s", strings.TrimSuffix(strings.ToUpper(s.Memory), "B"))
	b.Options = append(b.Options, s.Options...)
	if jobs == nil {
		b.Options = append(b.Options, s.output("report.log"))
		b.Script = fmt.Sprintf(reportScript, quote(s.program), quote(s.dir))
		return b
	}
	array, device := fmt.Sprintf("--array=0-%d", len(jobs)-1), "cpu"
	if s.MaxRunning > 0 {
		array += fmt.Sprintf("%%%d", s.MaxRunning)
	}
	if onGPU {
		device = "cuda"
	}
	b.Options = append(b.Options, array, s.output("%A_%a.log"))
	b.Script = fmt.Sprintf(arrayScript, strings.Join(jobs, " "), quote(s.program), device, quote(s.dir))
	return b
}

// output sends Slurm's output to a file of the run folder.
func (s submitter) output(pattern string) string {
	dir := filepath.Join(s.dir, folder)
	if strings.Contains(dir, `\`) { // Slurm then expands no pattern, so all share one file
		return "--output=" + strings.ReplaceAll(dir, `\`, `\\`) + "/all.log"
	}
	return "--output=" + strings.ReplaceAll(dir, "%", "%%") + "/" + pattern
}

// quote makes text one word of a shell script.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
