package bab

// #cgo CXXFLAGS: -std=c++20 -g0 -O2
// #cgo LDFLAGS: -lm
// void advgap_bab_pass(void* pass, int kind);
import "C"

import (
	"runtime"
	"unsafe"
)

// lanes.cc has the structs of this file too, field for field.

const (
	lanes     = 16 // bounds that one pass computes
	blockRows = 4  // neurons that share one reading of their sources
)

type floats = [lanes]float32

// A block is consecutive slots with the same sources. Its weights go source by source.
type block struct {
	sources, weights       int // where its own begin
	width, first, count, _ int32
}

// A unit is the neuron in a slot.
type unit struct {
	bias       float64
	bend       int32 // −1 if it is linear over the region
	activation Activation
}

type input struct{ low, high, centre, scale float32 }

// A knob is a parameter of a bound, with Adam's moments.
type knob struct{ value, _, _ floats }

// A seed has the weight of one slot in each lane's form.
type seed struct {
	weights [lanes]float64
	slot    int
}

// A state is a bend's relaxation in each lane. Of a pair, the first is for the lower side and the second for the upper.
type state struct {
	low, high        floats
	chord, offset    floats // the line through both ends
	slope, intercept floats // the line in use
	sum              floats // at the relaxation's worst input, averaged over the steps
	alpha, beta      [2]knob
	stride           [2]floats // the scale of β; 0 where no split has moved that end
	from, to         [2]floats // where a sigmoid's tangent may touch it
	_                floats
	split            int // whether any lane has a stride
	_                [7]int
}

// packed is the neurons of a circuit that are not zero throughout a region, each in a slot. The inputs come first.
type packed struct {
	blocks  []block
	units   []unit
	region  []input
	sources []int32
	singles []float32 // the weights, for the search
	doubles []float64 // and for the proof
}

// A schedule is some steps of Adam. Its rates fall by the factor decay at each.
type schedule struct {
	rate, betaRate, decay float32
	steps                 int32
}

// A pass is what the kernels work on.
type pass struct {
	packed
	cone, inputs         []int32 // the blocks, last first, and the inputs that the forms depend on
	seeds                []seed
	states               []state  // by bend
	values, coefficients []floats // by slot
	exact                [][lanes]float64
	exactTotal           [lanes]float64
	total, enough        floats // bounds, less the forms' constants
	schedule
	round int32 // whether the region has a ball
}

// The kinds of pass.
const (
	ascend = iota
	differentiate
	retrace
)

func (p *pass) run(kind int) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	for _, data := range []any{
		unsafe.SliceData(p.blocks), unsafe.SliceData(p.units), unsafe.SliceData(p.region), unsafe.SliceData(p.sources),
		unsafe.SliceData(p.singles), unsafe.SliceData(p.doubles), unsafe.SliceData(p.cone), unsafe.SliceData(p.inputs),
		unsafe.SliceData(p.seeds), unsafe.SliceData(p.states), unsafe.SliceData(p.values),
		unsafe.SliceData(p.coefficients), unsafe.SliceData(p.exact),
	} {
		pinner.Pin(data)
	}
	C.advgap_bab_pass(unsafe.Pointer(p), C.int(kind))
}
