package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/slurm"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/promise"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
)

func TestPromisedCommands(t *testing.T) {
	var lines []string
	var list func(path string, flags []cli.Flag, commands []*cli.Command)
	list = func(path string, flags []cli.Flag, commands []*cli.Command) {
		lines = append(lines, path)
		for _, flag := range flags {
			described := flag.(cli.DocGenerationFlag)
			for _, name := range slices.DeleteFunc(flag.Names(), func(name string) bool { return name == "help" || name == "h" }) {
				if described.TakesValue() {
					name += " VALUE"
				}
				lines = append(lines, path+" --"+name)
			}
			for _, variable := range described.GetEnvVars() {
				lines = append(lines, path+" reads $"+variable)
			}
		}
		for _, command := range commands {
			if !command.Hidden {
				list(path+" "+command.Name, command.Flags, command.Subcommands)
			}
		}
	}
	app := newApp()
	list(app.Name, app.Flags, app.Commands)
	for kind, all := range map[string][]string{
		"attack": attacks.Names(), "network": models.Names(), "data set": datasets.Names(), "preset": experiments.Presets(),
	} {
		for _, name := range all {
			lines = append(lines, "the "+kind+" "+name)
		}
	}
	promise.Kept(t, "commands", lines)
}

func TestPromisedJSON(t *testing.T) {
	lines := promise.Fields(map[string]any{
		"train": results.Trained{}, "eval": results.Evaluated{}, "eval at several eps": results.Curve{},
		"transfer matrix": results.Matrix{}, "transfer --examples": results.ScoredExamples{}, "target": results.TargetScore{}, "attack": attacks.Settings{},
		"verify":  verifyResult{},
		"certify": jobs.Certified{}, "bound": bounds.Report{}, "bound of several": comparison{}, "theorem": bounds.Bound{}, "margins": bounds.Margins{},
		"import": importResult{}, "export": exportResult{}, "inspect": checkpoint.Description{}, "state dict": importer.Listing{},
		"report": report.Summary{}, "job": run.JobStatus{}, "cost": jobs.Cost{}, "run on slurm": slurm.Submission{},
		"data set": cachedSet{}, "data describe": setSummary{}, "doctor": diagnosis{}, "comparison of rows": report.Difference{},
	})
	// These commands put their objects together as they go.
	dir, root := t.TempDir(), promise.Root(t)
	testkit.OK(t, os.CopyFS(dir, os.DirFS("../cmd/advgap/testdata/v1")))
	t.Chdir(dir)
	for name, command := range map[string]string{
		"status": "status run", "run --estimate": "run study.yaml --out run --estimate --device cpu",
		"data list": "data list", "inspect a checkpoint": "inspect exported.pt",
	} {
		var text bytes.Buffer
		var printed map[string]any
		app := newApp()
		args, _ := flagsFirst(app, strings.Fields("advgap "+command+" --json"))
		app.Writer = &text
		testkit.OK(t, cmp.Or(app.RunContext(t.Context(), args), json.Unmarshal(text.Bytes(), &printed)))
		for key, value := range printed {
			lines = append(lines, name+": "+key)
			if inner, _ := value.(map[string]any); key == "estimate" {
				for key := range inner {
					lines = append(lines, name+": estimate."+key)
				}
			}
		}
	}
	t.Chdir(root)
	promise.Kept(t, "json", lines)
}
