// Memory measures the peak memory and the time of advgap on large data sets, and fails if a row is past its limit.
// It needs no Python, and 4 GB in a folder that it keeps its data in, for the next run.
//
//	go run ./bench/memory bin/advgap FOLDER [ROW...]
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const mostBeyond = 600 // megabytes

// A row is a command, and its limit in seconds if it has one.
type row struct {
	name, command string
	seconds       float64
}

const (
	small  = "small/model.safetensors"
	large  = "large/model.safetensors"
	photos = " --data val --resize 256 --crop 224"
	attack = " --attack fgm --norm linf --eps 4/255"
)

var rows = []row{
	{name: "npz", command: "eval " + small + " --data stored.npz" + attack},
	{name: "npz-compressed", command: "eval " + small + " --data compressed.npz" + attack},
	{name: "jpeg", command: "eval " + large + photos},
	{name: "jpeg-100", command: "eval " + large + photos + " --limit 100", seconds: 2},
	{name: "save", command: "transfer --from " + small + " --to " + small + " --data stored.npz --limit 100000 --save saved.npz" + attack},
	{name: "train", command: "train --arch small.yaml --data stored.npz --epochs 1 --out trained --overwrite"},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: go run ./bench/memory bin/advgap FOLDER [ROW...]")
	}
	program, err := filepath.Abs(os.Args[1])
	if err := errors.Join(err, os.MkdirAll(os.Args[2], 0o777), os.Chdir(os.Args[2])); err != nil {
		log.Fatal(err)
	}
	if err = prepare(program); err == nil {
		err = measure(program, os.Args[3:])
	}
	if err != nil {
		log.Fatal(err)
	}
}

// measure prints each row beside the same command on one image, which is what the program and the model take.
func measure(program string, wanted []string) (failures error) {
	fmt.Println("| Row | Seconds | Peak MB | On one image | Beyond that |\n|---|--:|--:|--:|--:|")
	for _, r := range rows {
		if len(wanted) > 0 && !slices.Contains(wanted, r.name) {
			continue
		}
		_, base, err := run(program, r.command+" --limit 1")
		seconds, peak, failed := run(program, r.command)
		if err := errors.Join(err, failed, os.RemoveAll("saved.npz"), os.RemoveAll("trained")); err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f | %d | %d | %d |\n", r.name, seconds, peak, base, max(peak-base, 0))
		if peak-base > mostBeyond || r.seconds > 0 && seconds > r.seconds {
			failures = errors.Join(failures, fmt.Errorf("%s is past its limit", r.name))
		}
	}
	return failures
}

// run returns the time of a whole process, and its peak of resident memory.
func run(program, command string) (seconds float64, megabytes int64, err error) {
	cmd, began := exec.Command(program, strings.Fields(command)...), time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		return 0, 0, fmt.Errorf("advgap %s: %w\n%s", command, err, output)
	}
	return time.Since(began).Seconds(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss * 1024 / 1e6, nil
}
