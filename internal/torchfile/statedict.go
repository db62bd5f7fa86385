package torchfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/advgap/advgap/internal/pickle"
)

// Limits on what is searched for state dicts.
const (
	maxKey    = 512 // bytes, which also bounds the depth
	maxValues = 1_000_000
)

// A StateDict is a network's tensors in the file's order.
type StateDict struct {
	Key         string // where the file has it, such as "net"; empty if it is the whole file
	Tensors     []Tensor
	Note        string   // what [Write] was given
	Activations []string // of a pickled module: its classes from torch.nn, such as "ReLU"
}

// A search walks a file's values, which may be shared or form cycles.
type search struct {
	found     []StateDict
	seen      map[*pickle.Object]bool
	values    int
	allowance int
	err       error
}

func findStateDicts(root any, allowance int) ([]StateDict, error) {
	s := search{seen: map[*pickle.Object]bool{}, allowance: allowance}
	s.visit("", root)
	if s.err == nil && s.found == nil {
		s.err = errors.New("it holds no state dict (no dictionary or module with a layer's weight); write one with torch.save(model.state_dict(), FILE)")
	}
	return s.found, s.err
}

// proceed counts one value, and reports whether the search may go on.
func (s *search) proceed(key string) bool {
	if s.values++; s.err == nil && (s.values > maxValues || len(key) > maxKey) {
		s.err = fmt.Errorf("it is past the limit of %d values, or of %d bytes in a key", maxValues, maxKey)
	}
	return s.err == nil
}

func (s *search) visit(key string, value any) {
	object, _ := value.(*pickle.Object)
	if _, isTensor := rebuildArgs(value); isTensor || s.seen[object] || !s.proceed(key) {
		return
	}
	if object != nil {
		s.seen[object] = true
		dict := StateDict{Key: key, Note: note(object)}
		if isModule(object) {
			s.addModule(&dict, "", object)
			s.keep(dict)
			return
		}
		if slices.ContainsFunc(object.Entries, isWeight) {
			s.addTensors(&dict, "", object)
			s.keep(dict)
		}
		for _, entry := range object.Entries {
			s.visit(join(key, entry.Key), entry.Value)
		}
	}
	for i, item := range pickle.Items(value) {
		if _, isNumber := item.(float64); !isNumber { // a long history of losses is no reason to give up
			s.visit(join(key, i), item)
		}
	}
}

func (s *search) keep(dict StateDict) {
	total := 0.0
	for _, t := range dict.Tensors {
		total += t.size()
	}
	if total > float64(s.allowance) && s.err == nil {
		s.err = errors.New("its tensors repeat their storage past the limit of 16 times the file's size; save copies of them (tensor.contiguous().clone())")
	}
	if dict.Tensors != nil {
		s.found = append(s.found, dict)
	}
}

// isWeight tells a state dict from the optimiser's state and the accuracies beside it.
func isWeight(entry pickle.Entry) bool {
	key, _ := entry.Key.(string)
	args, isTensor := rebuildArgs(entry.Value)
	return isTensor && len(key) <= maxKey && strings.Contains(key, "weight") && (args == nil || len(pickle.Items(at(args, 2))) > 1)
}

func (s *search) addTensors(dict *StateDict, prefix string, from any) {
	for _, entry := range entries(from) {
		key := join(prefix, entry.Key)
		if !s.proceed(key) {
			return
		}
		if args, isTensor := rebuildArgs(entry.Value); isTensor {
			var t Tensor
			t, s.err = newTensor(key, args)
			dict.Tensors = append(dict.Tensors, t)
		}
	}
}

func isModule(object *pickle.Object) bool { return attribute(object, "_modules") != nil }

func (s *search) addModule(dict *StateDict, prefix string, module *pickle.Object) {
	if module.Module == "torch.nn.modules.activation" && len(dict.Activations) < 8 && !slices.Contains(dict.Activations, Printable(module.Name)) {
		dict.Activations = append(dict.Activations, Printable(module.Name))
	}
	s.addTensors(dict, prefix, attribute(module, "_parameters"))
	s.addTensors(dict, prefix, attribute(module, "_buffers"))
	for _, entry := range entries(attribute(module, "_modules")) {
		key := join(prefix, entry.Key)
		if !s.proceed(key) {
			return
		}
		if child, ok := entry.Value.(*pickle.Object); ok {
			s.addModule(dict, key, child)
		}
	}
}

// attribute looks only where PyTorch's own attributes are, at the start, so
// that it takes constant time.
func attribute(object *pickle.Object, name string) any { return lookUp(object.State, name) }

func lookUp(dict any, key string) any {
	all := entries(dict)
	for _, entry := range all[:min(len(all), 256)] {
		if entry.Key == key {
			return entry.Value
		}
	}
	return nil
}

func note(dict *pickle.Object) string {
	text, _ := lookUp(lookUp(attribute(dict, "_metadata"), ""), NoteKey).(string)
	return text
}

func entries(dict any) []pickle.Entry {
	if object, ok := dict.(*pickle.Object); ok {
		return object.Entries
	}
	return nil
}

func join(prefix string, key any) string {
	name := "?"
	switch k := key.(type) {
	case string:
		name = Printable(k[:min(len(k), maxKey+1)])
	case int:
		name = strconv.Itoa(k)
	}
	if prefix == "" && name != "" {
		return name
	}
	return prefix + "." + name
}

// Printable replaces what would break a line of output, or steer a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
