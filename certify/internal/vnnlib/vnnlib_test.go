package vnnlib

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const declarations = "(declare-const X_0 Real) ; a comment (\n(declare-const Y_0 Real)\n(declare-const Y_1 Real)\n"

func TestAlternativesAreMultipliedOutAndGatheredByBox(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, declarations, `(assert (<= (* 2 X_0) 8)) (assert (>= Y_0 (- 1)))
		(assert (or (>= X_0 1e0) (and (<= -1 X_0) (<= X_0 0)) (>= X_0 5)))
		(assert (or (<= Y_0 Y_1) (and (>= Y_1 3))))`)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	common := Constraint{[]Term{{true, 0, -1}}, -1}
	clauses := [][]Constraint{{common, {[]Term{{true, 0, 1}, {true, 1, -1}}, 0}}, {common, {[]Term{{true, 1, -1}}, 3}}}
	want := &Property{1, 2, []Case{{[]float64{1}, []float64{4}, clauses}, {[]float64{-1}, []float64{0}, clauses}}}
	if got, err := Read(&zipped); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the property is %v (%v), not %v", got, err, want)
	}
}

func TestTermsAreMergedAndRoundingEmptiesNoBox(t *testing.T) {
	got, err := Read(strings.NewReader(declarations + "(assert (and (>= X_0 (+ 0.1 0.2)) (<= X_0 0.3) (<= (+ Y_0 Y_1 Y_0) Y_1)))"))
	want := []Case{{[]float64{0.3}, []float64{0.30000000000000004}, [][]Constraint{{{[]Term{{true, 0, 2}}, 0}}}}}
	if err != nil || !reflect.DeepEqual(got.Cases, want) {
		t.Errorf("the property is %v (%v), not %v", got, err, want)
	}
}

var refused = map[string]string{
	"":                                     "no assertions",
	"(assert (<= X_0 1))":                  "X_0 lacks a lower",
	"(assert (and (<= X_0 0) (>= X_0 1)))": "no input meets",
	"(assert (< X_0 1))":                   `line 4: "<" is not supported`,
	"; a comment\r\n; another\r(assert (< X_0 1))": `line 6: "<" is not supported`,
	"(assert (not (<= X_0 1)))":                    `"not" is not supported`,
	"(assert (<= X_0 Y_0))":                        "only a box",
	"(assert (<= (* Y_0 Y_1) 1))":                  "product of variables",
	"(assert (<= Y_2 1))":                          `"Y_2" is neither`,
	"(assert (<= Y_0 nan))":                        `"nan" is neither`,
	"(assert (<= Y_0 (* 1e300 1e300)))":            "overflow",
	"(assert (<= Y_0 1 2))":                        "two values",
	"(assert (<= X_0 1)":                           "cut short",
	")":                                            "not opened",
	"sat":                                          "outside any brackets",
	"(declare-const X_2 Real)":                     "not every variable before",
	"(declare-const X_0 Real)":                     "twice",
	"(declare-network f)":                          "VNN-LIB 1.0",
	strings.Repeat("(", 200):                       "nested",
	strings.Repeat("(assert (or (<= Y_0 1) (<= Y_1 1)))", 30): "comparisons",
}

func TestOtherFormsAreRefused(t *testing.T) {
	for text, want := range refused {
		if _, err := Read(strings.NewReader(declarations + text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %v, not %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(declarations + "(assert (and (<= X_0 1) (>= X_0 (- 1)) (or (<= Y_0 Y_1) (<= (* 2 Y_1) (+ 1 Y_0)))))")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Read(strings.NewReader(text))
		for i := 0; err == nil && i < len(p.Cases); i++ {
			for _, c := range slices.Concat(p.Cases[i].Clauses...) {
				if slices.ContainsFunc(c.Terms, func(t Term) bool { return !t.Output || t.Index >= p.Outputs }) {
					t.Errorf("%v names no output", c)
				}
			}
		}
	})
}
