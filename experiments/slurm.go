package experiments

import (
	"regexp"
	"strings"

	"github.com/advgap/advgap/internal/fault"
)

// Slurm is what each job asks of a cluster. It is no part of a job's identity.
// What is left out is the cluster's default.
type Slurm struct {
	Partition  string   `json:"partition,omitempty"`
	GPUs       string   `json:"gpus,omitempty"` // 0, 1, or TYPE:1; "" is 0
	CPUs       int      `json:"cpus,omitempty" read:"positive"`
	Time       string   `json:"time,omitempty"`                        // [DAYS-]HOURS:MM:SS
	Memory     string   `json:"memory,omitempty"`                      // such as 16G
	MaxRunning int      `json:"max_running,omitempty" read:"positive"` // jobs at once
	Options    []string `json:"options,omitempty"`                     // further options of sbatch, such as --account=lab
}

// Validate refuses, among others, what Slurm would read in unexpected units:
// to it, 2:00 is two minutes and 16 is sixteen megabytes.
func (s Slurm) Validate() error {
	for _, c := range []struct{ key, value, form, advice string }{
		{"gpus", s.GPUs, `0|([\w.-]+:)?1`, "a job uses one GPU at most, so write 0, 1 or a type, as in a100:1"},
		{"time", s.Time, `(\d+-)?\d+:[0-5]\d:[0-5]\d`, "write hours:minutes:seconds, as in 4:00:00, or 2-00:00:00 for two days"},
		{"memory", s.Memory, `(?i)[1-9]\d*[MGT]B?`, "write a whole number and a unit, as in 16G or 500M"},
	} {
		if c.value != "" && !regexp.MustCompile("^(?:"+c.form+")$").MatchString(c.value) {
			return fault.Newf("%s cannot be %q; %s", c.key, c.value, c.advice)
		}
	}
	for _, option := range s.Options {
		name, _, _ := strings.Cut(option, "=")
		if !regexp.MustCompile(`^--[a-z-]+$`).MatchString(name) || strings.Contains(option, " --") {
			return fault.Newf("options cannot hold %q; list each in its long form, as in [--account=lab, --qos=long]", option)
		}
		if regexp.MustCompile(`^--(array|dependency|job-name|output|wrap|wait|test-only|clusters)$`).MatchString(name) {
			return fault.Newf("options cannot hold %s, as advgap could then not keep track of the jobs", name)
		}
		asksGPU := strings.HasPrefix(name, "--gpus") || name == "--gres" && strings.Contains(option, "gpu")
		if asksGPU && s.GPUs == "" {
			return fault.Newf("%s in options would reserve a GPU for jobs that run on the CPU; add gpus: 1", name)
		}
		if name == "--gres" && !asksGPU && s.GPUs != "" && s.GPUs != "0" {
			return fault.Newf(`--gres in options would take the place of the GPU; list both, in quotes, as in "--gres=gpu:1,scratch:10"`)
		}
		if overrules := map[string]bool{
			"--partition": s.Partition != "", "--cpus-per-task": s.CPUs > 0, "--time": s.Time != "", "--mem": s.Memory != "",
		}; overrules[name] {
			return fault.Newf("%s in options would overrule the key for the same thing; give one of the two", name)
		}
	}
	return nil
}
