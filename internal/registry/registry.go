// Package registry keeps things under the names that people type for them.
package registry

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/advgap/advgap/internal/names"
)

// A Registry holds the things of one kind, in the order of their registration.
// They are added as a program starts, and only read from then on.
type Registry[T any] struct {
	Kind string // such as "attack"

	names []string
	items []T
}

var plainName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// Add registers an item. A name that is taken or cannot be typed is the programmer's mistake, so it panics.
func (r *Registry[T]) Add(name string, item T) {
	if !plainName.MatchString(name) {
		panic(fmt.Sprintf("advgap: the %s %q needs a name of small letters, digits, - and _", r.Kind, name))
	}
	if taken, err := names.Find(r.Kind, name, r.names); err == nil {
		panic(fmt.Sprintf("advgap: the %s %s is registered already", r.Kind, taken))
	}
	r.names, r.items = append(r.names, name), append(r.items, item)
}

// Find returns the item that a typed name stands for. An unknown name is an error that offers the known ones.
func (r *Registry[T]) Find(typed string) (item T, err error) {
	name, err := names.Find(r.Kind, typed, r.names)
	if err == nil {
		item = r.items[slices.Index(r.names, name)]
	}
	return item, err
}

// Names lists the items' names.
func (r *Registry[T]) Names() []string { return slices.Clone(r.names) }

// All lists the items.
func (r *Registry[T]) All() []T { return slices.Clone(r.items) }
