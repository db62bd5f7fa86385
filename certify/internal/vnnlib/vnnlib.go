// Package vnnlib reads properties in VNN-LIB 1.0, the format of the verification competition VNN-COMP.
package vnnlib

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	mostBytes  = 1 << 26
	mostBounds = 1 << 24 // on inputs, in all the boxes
)

// A Property describes a counterexample: an input in one of its cases.
type Property struct {
	Inputs, Outputs int
	Cases           []Case
}

// A Case is the inputs in a box whose outputs meet all the constraints of some clause.
type Case struct {
	Low, High []float64
	Clauses   [][]Constraint
}

type reader struct {
	Property
	variables   map[string]Term
	common      []Constraint   // that hold in every clause
	choices     [][]Constraint // the clauses of the other assertions
	asserts     bool
	comparisons int
}

// Read reads a property, which may be gzipped.
func Read(from io.Reader) (*Property, error) {
	buffered := bufio.NewReader(from)
	from = buffered
	if start, _ := buffered.Peek(2); string(start) == "\x1f\x8b" { // A fault shows below.
		var err error
		if from, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	text, err := io.ReadAll(io.LimitReader(from, mostBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > mostBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", mostBytes>>20)
	}
	r := reader{variables: map[string]Term{}, choices: [][]Constraint{nil}}
	if err := eachCommand(string(text), r.command); err != nil {
		return nil, err
	}
	for name, t := range r.variables {
		if t.Output && t.Index >= r.Outputs || !t.Output && t.Index >= r.Inputs {
			return nil, fmt.Errorf("it declares %s, but not every variable before that", name)
		}
	}
	if !r.asserts || r.Inputs == 0 {
		return nil, errors.New("it has no inputs or no assertions, so it is no VNN-LIB property")
	}
	return &r.Property, r.sort()
}

func (r *reader) command(e expression) error {
	switch e.head() {
	case "declare-const":
		return r.declare(e)
	case "assert":
		if r.asserts = true; len(e.list) != 2 {
			return e.errorf("assert takes one formula")
		}
		clauses, err := r.clauses(e.list[1])
		if len(clauses) == 1 {
			r.common = append(r.common, clauses[0]...)
		} else if err == nil {
			r.choices, err = r.both(e, r.choices, clauses)
		}
		return err
	case "set-logic", "set-info", "check-sat", "get-model", "exit":
		return nil
	}
	return e.errorf("the command %.40q is not supported; advgap reads declare-const and assert, of VNN-LIB 1.0", e.head())
}

func (r *reader) declare(e expression) error {
	if len(e.list) != 3 || e.list[2].word != "Real" {
		return e.errorf("a declaration must be as in (declare-const X_0 Real)")
	}
	name := e.list[1].word
	kind, digits, _ := strings.Cut(name, "_")
	index, err := strconv.Atoi(digits)
	if _, again := r.variables[name]; again {
		return e.errorf("%s is declared twice", name)
	} else if err != nil || index < 0 || strconv.Itoa(index) != digits || kind != "X" && kind != "Y" {
		return e.errorf("the variable %.40q is neither an input X_i nor an output Y_i", name)
	}
	if r.variables[name] = (Term{kind == "Y", index, 1}); kind == "Y" {
		r.Outputs++
	} else {
		r.Inputs++
	}
	return nil
}

// part separates the bounds on inputs from the other constraints.
func part(all []Constraint) (bounds, others []Constraint) {
	for _, c := range all {
		if len(c.Terms) == 1 && !c.Terms[0].Output {
			bounds = append(bounds, c)
		} else {
			others = append(others, c)
		}
	}
	return bounds, others
}

// sort gathers the clauses that have the same box, and leaves out empty boxes.
func (r *reader) sort() error {
	commonBounds, common := part(r.common)
	places := map[string]int{}
	for _, choice := range r.choices {
		bounds, others := part(choice)
		key := fmt.Sprint(bounds)
		if _, seen := places[key]; !seen {
			places[key], r.Cases = len(r.Cases), append(r.Cases, r.box(slices.Concat(commonBounds, bounds)))
		}
		c := &r.Cases[places[key]]
		c.Clauses, r.comparisons = append(c.Clauses, slices.Concat(common, others)), r.comparisons+size(common)
		if len(r.Cases)*max(r.Inputs, len(commonBounds)) > mostBounds || r.comparisons > mostComparisons {
			return errors.New("it has too many alternatives")
		}
	}
	r.Cases = slices.DeleteFunc(r.Cases, func(c Case) bool {
		return !slices.EqualFunc(c.Low, c.High, func(low, high float64) bool { return low <= high })
	})
	if len(r.Cases) == 0 {
		return errors.New("no input meets its bounds, so it holds of any network; a lower bound may be above its upper one")
	}
	for _, c := range r.Cases {
		for i := range c.Low {
			if !(max(-c.Low[i], c.High[i]) <= math.MaxFloat32) {
				return fmt.Errorf("the input X_%d lacks a lower or an upper bound that float32 can hold", i)
			}
		}
	}
	return nil
}

func (r *reader) box(bounds []Constraint) Case {
	c := Case{Low: slices.Repeat([]float64{math.Inf(-1)}, r.Inputs), High: slices.Repeat([]float64{math.Inf(1)}, r.Inputs)}
	for _, bound := range bounds {
		t := bound.Terms[0]
		if limit := 0 - bound.Constant/t.Weight; t.Weight > 0 {
			c.High[t.Index] = min(c.High[t.Index], limit)
		} else {
			c.Low[t.Index] = max(c.Low[t.Index], limit)
		}
	}
	for i, low := range c.Low {
		if high := c.High[i]; low > high && low-high <= 0x1p-48*math.Abs(low) { // Rounding may have crossed them.
			c.Low[i], c.High[i] = high, low
		}
	}
	return c
}
