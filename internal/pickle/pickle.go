// Package pickle reads Python's pickles as inert data: nothing in one is ever
// looked up or run, and time and memory are proportional to its length.
//
// A value is nil, a bool, an int, a *big.Int, a float64, a string (Python 2's
// str too), a []byte, a tuple (see [Items]), a [Class], an [*Object], or what
// the persistent-load hook returned. Values may be shared and may form cycles,
// so code that walks them must remember where it has been.
package pickle

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	gopickle "github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"
)

// Load reads the pickle that content begins with, and returns its length too.
// persistent, which may be nil, resolves persistent ids, such as PyTorch's storages.
func Load(content []byte, persistent func(id any) (any, error)) (value any, length int, err error) {
	program, length, err := rewrite(content)
	if err != nil {
		return nil, 0, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			value, length, err = nil, 0, fmt.Errorf("corrupt pickle: %v", cause)
		}
	}()
	l := loader{persistent: persistent, budget: length}
	machine := gopickle.NewUnpickler(bytes.NewReader(program))
	machine.PersistentLoad = func(request any) (any, error) {
		operands, op := Items(request)[0], Items(request)[1]
		return l.apply(byte(op.(int)), Items(operands))
	}
	if value, err = machine.Load(); l.hookErr != nil {
		return nil, 0, l.hookErr
	} else if err != nil {
		return nil, 0, fmt.Errorf("corrupt pickle: %.200s", err.Error())
	}
	return value, length, nil
}

// A loader carries out the opcodes that [rewrite] took away from gopickle.
type loader struct {
	persistent func(id any) (any, error)
	hookErr    error
	budget     int // of entries to copy, which shared values could otherwise multiply
}

func (l *loader) apply(op byte, operands []any) (any, error) {
	switch op {
	case opPersistent:
		if l.persistent == nil {
			return nil, errors.New("it refers to data outside itself")
		}
		var value any
		value, l.hookErr = l.persistent(operands[0])
		return value, l.hookErr
	case opStackGlobal:
		return class(operands[0], operands[1])
	case opInstance:
		callee, err := class(operands[1], operands[2])
		if err != nil {
			return nil, err
		}
		return l.call(callee, Items(operands[0]))
	case opObject:
		return l.call(operands[0], operands[1:])
	case opReduce, opNew, opNewEx:
		return l.call(operands[0], Items(operands[1]))
	case opBuild:
		if object, ok := operands[0].(*Object); ok {
			object.State = operands[1]
		}
		return operands[0], nil
	case opList, opEmptyList:
		return &Object{Class: Class{"builtins", "list"}, Items: operands}, nil
	case opFrozenSet, opEmptySet:
		return &Object{Class: Class{"builtins", "set"}, Items: operands}, nil
	default: // opDict, opEmptyDict
		dict := &Object{Class: Class{"builtins", "dict"}}
		for i := 0; i < len(operands); i += 2 {
			dict.Set(operands[i], operands[i+1])
		}
		return dict, nil
	}
}

var renamed = strings.NewReplacer("__builtin__", "builtins", "copy_reg", "copyreg", "numpy._core", "numpy.core")

func class(module, name any) (Class, error) {
	const longest = 1000
	m, _ := module.(string)
	n, _ := name.(string)
	if n == "" || len(m)+len(n) > longest {
		return Class{}, errors.New("a class has no proper name")
	}
	return Class{renamed.Replace(m), n}, nil
}

// call records a call, and makes none.
func (l *loader) call(callee any, args []any) (any, error) {
	if callee == (Class{"copyreg", "_reconstructor"}) && len(args) > 0 { // how protocols 0 and 1 make an instance
		callee, args = args[0], nil
	}
	object := &Object{Args: args}
	object.Class, _ = callee.(Class)
	if object.Is("collections", "OrderedDict") && len(args) == 1 { // Python 2 passes a list of pairs
		pairs := Items(args[0])
		if l.budget -= len(pairs); l.budget < 0 {
			return nil, errors.New("it repeats its dictionaries too often")
		}
		for _, pair := range pairs {
			object.Set(Items(pair)[0], Items(pair)[1])
		}
		object.Args = nil
	}
	return object, nil
}

// Items returns the elements of a tuple, a list or a set, and nil for anything else.
func Items(value any) []any {
	switch v := value.(type) {
	case *types.Tuple:
		return *v
	case *Object:
		return v.Items
	}
	return nil
}

// Bytes returns the content of a byte string, however its protocol spells it.
func Bytes(value any) (content []byte, ok bool) {
	switch v := value.(type) {
	case []byte:
		return v, true
	case *types.ByteArray:
		return *v, true
	case string:
		return []byte(v), true
	case *Object: // Python 3 at protocol 2 writes _codecs.encode(text, "latin1")
		if v.Is("_codecs", "encode") && len(v.Args) > 0 {
			text, ok := v.Args[0].(string)
			for _, r := range text {
				content = append(content, byte(r))
			}
			return content, ok
		}
	}
	return nil, false
}
