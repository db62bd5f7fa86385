package pt2

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// A dynamic export gives each size as a formula of a few symbols, and a program has plain numbers. So the reader gives
// the symbols their values for the images that will be shown. The batch keeps its example's, as a program runs on any.

type sizes struct {
	symbols  map[string]float64
	measured map[string]bool // the stored tensors that a symbol's value was computed from
	resized  string          // the images' size, if it is not the example's, whose values are then of no use
}

var symbol = regexp.MustCompile(`Symbol\('(\w+)'[^)]*\)`)

// chooseSize gives values to the symbols in the images' shape, and checks that the export allows them.
func (r *reader) chooseSize(dims []symbolic) {
	const maxSide = 1 << 16
	example := r.numbers(dims)
	shape := slices.Clone(example)
	for dim, wanted := range []int{2: r.Height, 3: r.Width} {
		if dim >= 2 && dims[dim].Int == nil {
			r.AnySize, shape[dim] = true, cmp.Or(wanted, shape[dim])
		}
	}
	if !slices.Equal(shape, example) {
		r.resized = fmt.Sprintf("%d×%d", shape[2], shape[3])
	}
	for dim, size := range dims {
		r.symbols["size"+strconv.Itoa(dim)] = float64(shape[dim])
		match := symbol.FindStringSubmatch(size.Expr.Formula)
		if match == nil {
			continue
		}
		name, limits := match[1], r.Ranges[match[1]]
		at := func(n int) int { // A side may be derived from its symbol, as 2·s or s+1.
			side, _ := evaluate(size.Expr.Formula, map[string]float64{name: float64(n)})
			return int(side)
		}
		least, most := *cmp.Or(limits.Min, new(1)), min(*cmp.Or(limits.Max, new(maxSide)), maxSide)
		n := least + sort.Search(max(most-least, 0), func(i int) bool { return at(least+i) >= shape[dim] })
		if earlier, shared := r.symbols[name]; r.resized != "" && shared && earlier != float64(n) && at(n) == shape[dim] {
			r.failf("it does not take images of %s: its export ties their sides together, as in %d×%d", r.resized, example[2], example[3])
		} else if r.resized != "" && dim >= 2 && at(n) != shape[dim] {
			allowed := fmt.Sprintf("of %d or more", at(least))
			if limits.Max != nil {
				allowed = fmt.Sprintf("from %d to %d", at(least), at(most))
			}
			if step := at(least+1) - at(least); step > 1 {
				allowed += fmt.Sprintf(", in steps of %d", step)
			}
			r.failf("it does not take images of %s: its export allows a %s %s", r.resized, []string{2: "height", 3: "width"}[dim], allowed)
		}
		r.symbols[name] = float64(n)
		if match[0] == size.Expr.Formula { // The example's own size may lie below its range.
			r.symbols[name] = float64(shape[dim])
		}
	}
	for _, guard := range r.Guards {
		if !strings.Contains(guard, ".stride()") && !strings.Contains(guard, ".storage_offset()") {
			r.require(sideInGuard.ReplaceAllString(guard, "size$1"))
		}
	}
}

var sideInGuard = regexp.MustCompile(`L(?:\[[^]]*\])+\.size\(\)\[(\d)\]`)

// require refuses a new size that fails one of the export's conditions.
func (r *reader) require(condition string) {
	if r.resized == "" || r.err != nil {
		return
	}
	if holds, err := evaluate(condition, r.symbols); err != nil || holds == 0 {
		readable := strings.NewReplacer("size0", "batch", "size1", "channels", "size2", "height", "size3", "width")
		condition = readable.Replace(symbol.ReplaceAllString(condition, "$1"))
		r.failf("it does not take images of %s: its export holds only where %.200s", r.resized, condition)
	}
}

// checkAssertion checks a condition on sizes that the export left for each call.
func (r *reader) checkAssertion(n node) {
	if len(n.Inputs) > 0 && n.Inputs[0].Arg.SymBool != nil {
		if formula := r.SymBools[n.Inputs[0].Arg.SymBool.Name].Expr.Formula; formula != "" {
			r.require(formula)
		}
	}
}

func (r *reader) resolve(n symbolic) symbolic {
	if n.Name == "" {
		return n
	}
	return cmp.Or(r.SymInts[n.Name], r.SymFloats[n.Name])
}

func (r *reader) number(n symbolic) int {
	if n = r.resolve(n); n.Int != nil {
		return *n.Int
	}
	return int(r.real(n))
}

func (r *reader) real(n symbolic) float64 {
	n = r.resolve(n)
	known := n.literal
	if r.resized == "" {
		known = cmp.Or(known, n.Expr.Hint)
	}
	switch {
	case known.Int != nil:
		return float64(*known.Int)
	case known.Float != nil:
		return float64(*known.Float)
	}
	value, err := evaluate(n.Expr.Formula, r.symbols)
	if err != nil {
		r.refusef("has a size that advgap cannot work out (%v); export the model with fixed sizes, at the size of your images", err)
	}
	return value
}

func (r *reader) numbers(all []symbolic) []int {
	values := make([]int, len(all))
	for i, n := range all {
		values[i] = r.number(n)
	}
	return values
}
