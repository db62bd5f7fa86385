package pt2

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An archive writes sizes as SymPy's calls, such as Add(Symbol('s0'), Integer(1)), and guards as Python's
// arithmetic, such as (size2 // 2) != 1. One small grammar covers both. True is 1, and false is 0.

var (
	floatCall = regexp.MustCompile(`Float\('([^']*)'[^)]*\)`)
	token     = regexp.MustCompile(`\d+\.?\d*(?:e[-+]?\d+)?|[\w.]+|//|\*\*|[=!<>]=|\S`)
)

// precedence lists the operators between two operands, from the loosest to the tightest.
var precedence = [][]string{{"or"}, {"and"}, {"==", "!=", "<", "<=", ">", ">="}, {"+", "-"}, {"*", "/", "//", "%"}, {"**"}}

// unary and binary hold each function under all its names. A binary one is folded over any further arguments.
var (
	unary = byName(map[string]func(a float64) float64{
		"Integer ToFloat Identity torch.sym_float float": func(a float64) float64 { return a },
		"FloorToInt floor math.floor":                    math.Floor,
		"CeilToInt ceiling math.ceil":                    math.Ceil,
		"TruncToInt TruncToFloat math.trunc int":         math.Trunc,
		"RoundToInt round":                               math.RoundToEven,
		"OpaqueUnaryFn_sqrt math.sqrt torch._sym_sqrt":   math.Sqrt,
		"Abs abs": math.Abs,
		"Not not": func(a float64) float64 { return truth(a == 0) },
	})
	binary = byName(map[string]func(a, b float64) float64{
		"+ Add":                              func(a, b float64) float64 { return a + b },
		"-":                                  func(a, b float64) float64 { return a - b },
		"* Mul":                              func(a, b float64) float64 { return a * b },
		"/ Rational IntTrueDiv FloatTrueDiv": func(a, b float64) float64 { return a / b },
		"// FloorDiv CleanDiv":               func(a, b float64) float64 { return math.Floor(a / b) },
		"% Mod PythonMod":                    func(a, b float64) float64 { return a - b*math.Floor(a/b) },
		"** Pow PowByNatural FloatPow":       math.Pow,
		"Max max torch.sym_max":              math.Max,
		"Min min torch.sym_min":              math.Min,
		"== Equality":                        func(a, b float64) float64 { return truth(a == b) },
		"!= Unequality":                      func(a, b float64) float64 { return truth(a != b) },
		"< StrictLessThan":                   func(a, b float64) float64 { return truth(a < b) },
		"<= LessThan":                        func(a, b float64) float64 { return truth(a <= b) },
		"> StrictGreaterThan":                func(a, b float64) float64 { return truth(a > b) },
		">= GreaterThan":                     func(a, b float64) float64 { return truth(a >= b) },
		"and And":                            func(a, b float64) float64 { return truth(a != 0 && b != 0) },
		"or Or":                              func(a, b float64) float64 { return truth(a != 0 || b != 0) },
	})
	constants = map[string]float64{"true": 1, "True": 1, "false": 0, "False": 0}
)

func byName[F any](table map[string]F) map[string]F {
	functions := map[string]F{}
	for names, f := range table {
		for name := range strings.FieldsSeq(names) {
			functions[name] = f
		}
	}
	return functions
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// evaluate returns a formula's value, given those of its symbols.
func evaluate(text string, symbols map[string]float64) (float64, error) {
	const maxLength = 1 << 16 // It limits the depth of calls too.
	if len(text) > maxLength {
		return 0, fmt.Errorf("a formula is over the limit of %d characters", maxLength)
	}
	text = floatCall.ReplaceAllString(symbol.ReplaceAllString(text, "$1"), "($1)")
	f := formula{tokens: token.FindAllString(text, -1), symbols: symbols}
	value := f.expression(0)
	f.expect("")
	return value, f.err
}

type formula struct {
	tokens  []string // that are still to be read
	symbols map[string]float64
	err     error
}

func (f *formula) next() (token string) {
	if len(f.tokens) > 0 {
		token, f.tokens = f.tokens[0], f.tokens[1:]
	}
	return token
}

func (f *formula) at(tokens ...string) bool {
	return len(f.tokens) > 0 && slices.Contains(tokens, f.tokens[0])
}

func (f *formula) expect(wanted string) {
	if token := f.next(); token != wanted {
		f.fail(token)
	}
}

func (f *formula) fail(token string) {
	f.err, f.tokens = cmp.Or(f.err, fmt.Errorf("%.40q in its formula is not known", token)), nil
}

// expression reads operands that are joined by operators of a level of precedence, or tighter ones.
func (f *formula) expression(level int) float64 {
	if level == len(precedence) {
		return f.operand()
	}
	value := f.expression(level + 1)
	for f.at(precedence[level]...) {
		value = binary[f.next()](value, f.expression(level+1))
	}
	return value
}

func (f *formula) operand() float64 {
	const comparison, power = 2, 5 // their levels
	token := f.next()
	switch {
	case token == "-":
		return -f.expression(power)
	case token == "not":
		return unary[token](f.expression(comparison))
	case token == "(":
		defer f.expect(")")
		return f.expression(0)
	case f.at("("):
		return f.call(token)
	}
	for _, names := range []map[string]float64{f.symbols, constants} {
		if value, known := names[token]; known {
			return value
		}
	}
	value, err := strconv.ParseFloat(token, 64)
	if err != nil {
		f.fail(token)
	}
	return value
}

func (f *formula) call(name string) float64 {
	defer f.expect(")")
	f.expect("(")
	value := f.expression(0)
	if function := unary[name]; function != nil {
		return function(value)
	} else if binary[name] == nil {
		f.fail(name)
	}
	for f.at(",") {
		f.next()
		value = binary[name](value, f.expression(0))
	}
	return value
}
