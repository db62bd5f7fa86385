package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
)

// call runs one of Slurm's commands, and returns what it printed.
func call(ctx context.Context, input, name string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, name, args...)
	command.Stdin = strings.NewReader(input)
	// A user's own defaults for these two would hide tasks, or spare them.
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SQUEUE_") || strings.HasPrefix(v, "SCANCEL_")
	})
	out, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s failed (%w): %s", name, err, strings.Join(strings.Fields(string(exit.Stderr)), " "))
	}
	if errors.Is(err, exec.ErrNotFound) {
		return "", fault.Newf("Slurm's command %s is not on the PATH; submit from a login node, or use `executor` local", name)
	}
	return string(out), err
}

// maxArraySize returns the most tasks that the cluster takes in one array.
func maxArraySize(ctx context.Context) (int, error) {
	config, err := call(ctx, "", "scontrol", "show", "config")
	if err != nil {
		return 0, err
	}
	var limits []int
	for _, match := range regexp.MustCompile(`(?:MaxArraySize|max_array_tasks) *= *(\d+)`).FindAllStringSubmatch(config, -1) {
		limit, _ := strconv.Atoi(match[1])
		limits = append(limits, limit)
	}
	if len(limits) == 0 || slices.Min(limits) == 0 {
		return 0, fault.Newf("this cluster allows no job arrays (MaxArraySize); use `executor` local inside one job")
	}
	return slices.Min(limits), nil
}

// A task is a job of this store, or a report, in Slurm's queue.
type task struct {
	*batch
	id      string // Slurm's: 12_3 in an array, and otherwise 12
	job     string
	pending bool
}

// queue lists the user's tasks that wait or run, and not those that are only ending.
func (s submitter) queue(ctx context.Context) (tasks []task, _ error) {
	lines, err := call(ctx, "", "squeue", "--me", "--all", "--array", "--noheader", "--format=%i %T %j")
	batches := map[string]*batch{}
	for line := range strings.Lines(lines) {
		fields := strings.Fields(line)
		if len(fields) != 3 || fields[1] == "COMPLETING" || !strings.HasPrefix(fields[2], "advgap-") {
			continue
		}
		name := fields[2]
		if _, known := batches[name]; !known {
			batches[name] = s.find(name)
		}
		t := task{batch: batches[name], id: fields[0], pending: fields[1] == "PENDING"}
		if t.batch == nil {
			continue
		}
		_, number, _ := strings.Cut(t.id, "_")
		if index, err := strconv.Atoi(number); err == nil && index < len(t.Jobs) {
			t.job = t.Jobs[index]
		}
		tasks = append(tasks, t)
	}
	return tasks, err
}

// byJob maps jobs to Slurm's names for their tasks.
func byJob(tasks []task) map[string]string {
	ids := map[string]string{}
	for _, t := range tasks {
		ids[t.job] = t.id
	}
	return ids
}

// cancelPending takes back the tasks that have not started. The last batch goes
// first, since cancelling one lets those that wait for it start.
func cancelPending(ctx context.Context, tasks []task) error {
	var numbers []int
	for _, t := range tasks {
		array, _, _ := strings.Cut(t.id, "_")
		if number, err := strconv.Atoi(array); err == nil && t.pending {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	for _, number := range slices.Backward(slices.Compact(numbers)) {
		if _, err := call(ctx, "", "scancel", "--quiet", "--state=PENDING", strconv.Itoa(number)); err != nil {
			return err
		}
	}
	return nil
}

// sbatch submits a batch that starts after some tasks and arrays, and returns its number.
func (s submitter) sbatch(ctx context.Context, b *batch, after []string) (string, error) {
	if err := atomicfile.WriteJSON(s.path(b.name()), b); err != nil {
		return "", err
	}
	args := append([]string{"--parsable", "--job-name=" + b.name()}, b.Options...)
	after = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(after))), func(id string) bool { return id == "" })
	if len(after) > 0 {
		args = append(args, "--dependency=afterany:"+strings.Join(after, ":"))
	}
	out, err := call(ctx, b.Script, "sbatch", args...)
	if err != nil && ctx.Err() == nil {
		return "", fault.Newf("%w; check the study's key slurm. The same command submits what is still missing", err)
	}
	number, _, _ := strings.Cut(strings.TrimSpace(out), ";") // a cluster's name may follow
	return number, err
}
