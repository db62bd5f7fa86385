package vnnlib

import (
	"math"
	"slices"
	"strconv"
)

const mostComparisons = 1 << 20 // once every and is multiplied out

// A Term is a multiple of an input X_i or an output Y_i.
type Term struct {
	Output bool
	Index  int
	Weight float64
}

// A Constraint says that the sum of its terms and its constant is at most 0.
type Constraint struct {
	Terms    []Term
	Constant float64
}

func (c Constraint) plus(factor float64, other Constraint) Constraint {
	c.Constant += factor * other.Constant
	for _, t := range other.Terms {
		t.Weight *= factor
		c.Terms = append(c.Terms, t)
	}
	return c
}

// merged sums the terms of each variable.
func merged(terms []Term) (sums []Term) {
	places := map[Term]int{}
	for _, t := range terms {
		variable := Term{Output: t.Output, Index: t.Index}
		if _, seen := places[variable]; !seen {
			places[variable], sums = len(sums), append(sums, variable)
		}
		sums[places[variable]].Weight += t.Weight
	}
	return sums
}

// size counts some constraints towards mostComparisons. One of many terms counts as several.
func size(all []Constraint) (count int) {
	for _, c := range all {
		count += max(1, len(c.Terms)/2)
	}
	return count
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// sum reads a linear expression.
func (r *reader) sum(e expression) (sum Constraint, _ error) {
	if t, declared := r.variables[e.word]; declared {
		return Constraint{Terms: []Term{t}}, nil
	} else if e.word != "" {
		value, err := strconv.ParseFloat(e.word, 64)
		if err != nil || !isFinite(value) {
			return sum, e.errorf("%.40q is neither a finite number nor a declared variable", e.word)
		}
		return Constraint{Constant: value}, nil
	}
	operator := e.head()
	if len(e.list) < 2 || operator != "+" && operator != "-" && operator != "*" {
		return sum, e.errorf("%.40q is not supported in a comparison; +, - and * by a number are", operator)
	}
	for i, operand := range e.list[1:] {
		next, err := r.sum(operand)
		switch {
		case err != nil:
			return sum, err
		case operator == "-" && (i > 0 || len(e.list) == 2):
			sum = sum.plus(-1, next)
		case operator != "*" || i == 0:
			sum = sum.plus(1, next)
		case sum.Terms == nil:
			sum = Constraint{}.plus(sum.Constant, next)
		case next.Terms == nil && len(e.list) > 64: // Each factor takes a pass over the terms.
			return sum, e.errorf("a product of over 63 factors is not supported")
		case next.Terms == nil:
			sum = Constraint{}.plus(next.Constant, sum)
		default:
			return sum, e.errorf("a product of variables is not supported")
		}
	}
	return sum, nil
}

func (r *reader) comparison(e expression) (c Constraint, _ error) {
	if len(e.list) != 3 {
		return c, e.errorf("%s takes two values", e.head())
	}
	for i, sign := range []float64{1, -1} {
		side, err := r.sum(e.list[1+i])
		if err != nil {
			return c, err
		} else if e.head() == ">=" {
			sign = -sign
		}
		c = c.plus(sign, side)
	}
	c.Terms = slices.DeleteFunc(merged(c.Terms), func(t Term) bool { return t.Weight == 0 })
	if !isFinite(c.Constant) || slices.ContainsFunc(c.Terms, func(t Term) bool { return !isFinite(t.Weight) }) {
		return c, e.errorf("its numbers overflow")
	} else if len(c.Terms) > 1 && slices.ContainsFunc(c.Terms, func(t Term) bool { return !t.Output }) {
		return c, e.errorf("an input is compared with another variable; only a box of inputs is supported")
	}
	return c, nil
}

// clauses reads a formula as alternatives, each of constraints that must all hold.
func (r *reader) clauses(e expression) (clauses [][]Constraint, err error) {
	switch e.head() {
	case "<=", ">=":
		c, err := r.comparison(e)
		return [][]Constraint{{c}}, err
	case "and":
		clauses = [][]Constraint{nil}
	case "or":
	default:
		return nil, e.errorf("%.40q is not supported in an assertion; and, or, <= and >= are", e.head()+e.word)
	}
	for _, operand := range e.list[1:] {
		next, err := r.clauses(operand)
		if err == nil && e.head() == "and" {
			clauses, err = r.both(e, clauses, next)
		} else {
			clauses = append(clauses, next...)
		}
		if err != nil {
			return nil, err
		}
	}
	return clauses, nil
}

// both multiplies out the conjunction of two formulas. It may change the first.
func (r *reader) both(at expression, first, second [][]Constraint) (clauses [][]Constraint, _ error) {
	for _, a := range first {
		for i, b := range second {
			clause := a
			if r.comparisons += size(b) + 1; i < len(second)-1 { // Only the last may write after a.
				clause, r.comparisons = slices.Clone(a), r.comparisons+size(a)
			}
			if clauses = append(clauses, append(clause, b...)); r.comparisons > mostComparisons {
				return nil, at.errorf("written as alternatives, it has over %d comparisons", mostComparisons)
			}
		}
	}
	return clauses, nil
}
