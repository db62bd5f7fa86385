// Package plugin calls a user's Python: a model, an attack or a training function, named as FILE.py:NAME.
//
// Each file gets a process of the user's own interpreter. If FILE.py is a socket, a running Python serves its live
// objects there instead. Only [Open] runs code, so naming a plug-in in a stored result runs none.
package plugin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var reference = regexp.MustCompile(`^(.+\.py):([^/]+)$`)

// Split parts FILE.py:NAME, and reports whether ref has that form.
func Split(ref string) (file, name string, ok bool) {
	if parts := reference.FindStringSubmatch(ref); parts != nil {
		return parts[1], parts[2], true
	}
	return "", "", false
}

// Is reports whether ref has the form FILE.py:NAME.
func Is(ref string) bool { return reference.MatchString(ref) }

// An Object is a module or a function of a Python process.
type Object struct {
	Ref   string
	Files []string // that were read as its file was imported

	// Key changes with those files and with the weights, and is itself of the form FILE.py:NAME.
	Key string

	name    string
	process *process
}

// running holds each file's process, by its absolute path.
var running = struct {
	sync.Mutex
	processes map[string]*process
	closed    bool
}{processes: map[string]*process{}}

// Open finds an object, and starts its file's process if that is not running.
func Open(ref string) (*Object, error) {
	file, name, _ := Split(ref)
	p, err := processOf(file)
	if err != nil {
		return nil, err
	}
	o := &Object{Ref: ref, name: name, process: p}
	identity, err := o.call(message{Op: "identify", Protocol: protocol})
	o.Files = slices.Sorted(maps.Keys(identity.Files))
	o.Key = fmt.Sprintf("%x.%.20s/%s:%s", sha256.Sum256(fmt.Append(nil, identity.Files)), identity.State,
		filepath.Base(file), name)
	return o, err
}

// SameFiles reports whether two texts are plug-ins' keys, of the same files. The rest of a key may differ from
// process to process, if the file draws its weights in a way that no seed reaches.
func SameFiles(a, b string) bool {
	files, _, _ := strings.Cut(a, ".")
	return Is(a) && strings.HasPrefix(b, files+".")
}

func processOf(file string) (p *process, _ error) {
	path, err := filepath.Abs(file)
	running.Lock()
	defer running.Unlock()
	if p = running.processes[path]; running.closed {
		return nil, errInterrupted
	} else if err == nil && (p == nil || p.broken != nil) {
		if p, err = connect(file); err == nil {
			running.processes[path] = p
		}
	}
	return p, err
}

func (o *Object) call(m message) (message, error) {
	m.Name, o.process.used = o.name, true
	return o.process.call(m, nil)
}

// TakeFiles returns the SHA-256 of each file that was read by a process which has been called since the last time.
// That includes what a function reads only once it runs.
func TakeFiles() (files map[string]string, err error) {
	running.Lock()
	defer running.Unlock()
	files = map[string]string{}
	for _, p := range running.processes {
		if p.used && p.broken == nil {
			reply, failed := p.call(message{Op: "files"}, nil)
			maps.Copy(files, reply.Files)
			err = cmp.Or(err, failed)
		}
		p.used = false
	}
	return files, err
}

// Stop ends the processes, and gives them a moment to flush their files. A later [Open] starts them again.
func Stop() {
	running.Lock()
	defer running.Unlock()
	for _, p := range running.processes {
		p.stop(grace)
	}
	clear(running.processes)
}

// Interrupt kills the processes, which fails any call that waits for one. It may be called from any goroutine.
func Interrupt() {
	running.Lock()
	defer running.Unlock()
	running.closed = true
	for _, p := range running.processes {
		p.stop(0)
	}
}
