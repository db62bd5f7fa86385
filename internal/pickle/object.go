package pickle

// A Class names a class or a function. Modules that were renamed have one
// spelling: builtins, copyreg and numpy.core.
type Class struct{ Module, Name string }

// Is reports whether c is module.name.
func (c Class) Is(module, name string) bool { return c == Class{module, name} }

// An Object records how Python would have made a value. Lists, sets and
// dictionaries are objects too, of the module builtins.
type Object struct {
	Class           // what was called; zero if that was itself the result of a call
	Args    []any   // what it was called with
	State   any     // for __setstate__; of a plain instance, the dictionary of its attributes
	Items   []any   // of a list or a set
	Entries []Entry // of any kind of dictionary, in order
}

// An Entry is a key of a dictionary and its value.
type Entry struct{ Key, Value any }

// Append is how the unpickler fills a list.
func (o *Object) Append(item any) { o.Items = append(o.Items, item) }

// Add is how the unpickler fills a set.
func (o *Object) Add(item any) { o.Append(item) }

// Set is how the unpickler fills a dictionary.
func (o *Object) Set(key, value any) { o.Entries = append(o.Entries, Entry{key, value}) }
