package torch

// #include "native.h"
import "C"

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/advgap/advgap/internal/fault"
)

// A Device is the CPU or one GPU. The zero value is the CPU.
type Device struct {
	cuda    bool
	gpu     int
	options GPUOptions
}

// GPUOptions say how a GPU is used.
type GPUOptions struct {
	// Deterministic makes cuDNN use repeatable kernels, not the fastest that it
	// can time. It holds for the whole process, as the last [Run] on a GPU set it.
	Deterministic bool

	// Graphs lets [Repeat] use CUDA graphs.
	Graphs bool
}

// With returns d with the given options. The CPU is always deterministic, and has no graphs.
func (d Device) With(options GPUOptions) (Device, error) {
	switch {
	case options.Graphs && !d.cuda:
		return d, fault.Newf("CUDA graphs need a GPU, and the device is the CPU")
	case options.Graphs && !Library().Graphs:
		return d, fault.Newf("CUDA graphs need CUDA's headers when advgap is built; set CUDA_HOME and build again")
	case d.cuda:
		d.options = options
	}
	return d, nil
}

// CPU is the default device.
var CPU = Device{}

// FindDevice returns the device called "cpu", "cuda" or "cuda:N". "auto" and
// "" are the first GPU if there is one, and otherwise the CPU.
func FindDevice(name string) (Device, error) {
	kind, number, numbered := strings.Cut(strings.ToLower(name), ":")
	gpu, err := strconv.Atoi(number)
	switch {
	case kind == "cpu" && !numbered:
		return CPU, nil
	case (kind == "auto" || kind == "") && !numbered:
		return Device{cuda: Library().GPUs > 0}, nil
	case kind != "cuda" || numbered && (err != nil || gpu < 0):
		return CPU, fault.Newf("unknown device %q: use auto, cpu, cuda or cuda:N", name)
	}
	switch lib := Library(); {
	case !lib.CUDA:
		return CPU, fault.Newf("device %s: no GPU can be used, because this libtorch is a CPU build; use `device` cpu, or build against a CUDA libtorch", name)
	case lib.GPUs == 0:
		return CPU, fault.Newf("device %s: no GPU was found; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use `device` cpu", name)
	case gpu >= lib.GPUs:
		return CPU, fault.Newf("device %s: the last GPU is cuda:%d", name, lib.GPUs-1)
	}
	return Device{cuda: true, gpu: gpu}, nil
}

func (d Device) String() string {
	if d.cuda {
		return fmt.Sprintf("cuda:%d", d.gpu)
	}
	return "cpu"
}

// HasBFloat16 reports whether the hardware computes in bf16 natively.
func (d Device) HasBFloat16() bool {
	if d.cuda {
		return C.advgap_cuda_has_bf16(C.int64_t(d.gpu)) != 0
	}
	return cpu.X86.HasAVX512BF16 || cpu.X86.HasAMXBF16
}

func (d Device) index() int64 {
	if d.cuda {
		return int64(d.gpu)
	}
	return -1
}

// LibraryInfo describes the libtorch in use.
type LibraryInfo struct {
	Version string `json:"version"`
	CUDA    bool   `json:"cuda"`        // whether it was built with CUDA
	Graphs  bool   `json:"cuda_graphs"` // whether advgap was built with them
	GPUs    int    `json:"gpus"`
	Threads int    `json:"threads"` // set by OMP_NUM_THREADS
}

// Library describes the libtorch in use.
func Library() LibraryInfo {
	return LibraryInfo{
		Version: C.GoString(C.advgap_version()),
		CUDA:    C.advgap_cuda_built() != 0,
		Graphs:  C.advgap_has_graphs() != 0,
		GPUs:    int(C.advgap_cuda_devices()),
		Threads: int(C.advgap_threads()),
	}
}
