package plugin

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/python"
)

// grace is how long a process has to end by itself.
const grace = 3 * time.Second

var errInterrupted = errors.New("interrupted")

// A process is the Python at the other end of a stream.
type process struct {
	*channel
	used bool // since [TakeFiles]

	// These are nil for a Python that advgap did not start.
	command  *exec.Cmd
	lifeline *os.File      // The kernel kills the process's group when this closes, however advgap ends.
	ended    chan struct{} // closed once it has
}

func connect(file string) (*process, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	} else if info.Mode().Type() != fs.ModeSocket {
		return start(file)
	}
	folder, err := os.Open(filepath.Dir(file)) // A socket's address has room for only 107 bytes.
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	stream, err := net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(file)))
	p := &process{}
	p.channel = newChannel(stream, p.explainEnd)
	return p, err
}

//go:embed bootstrap.py
var bootstrap string

// interpreter is the Python that runs plug-ins.
func interpreter() string { return cmp.Or(os.Getenv("ADVGAP_PYTHON"), "python3") }

func start(file string) (*process, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "plug-in"), os.NewFile(uintptr(pair[1]), "advgap")
	defer ours.Close()
	defer theirs.Close()
	stream, err := net.FileConn(ours)
	watched, lifeline, noPipe := os.Pipe()
	if err := cmp.Or(err, noPipe); err != nil {
		return nil, err
	}
	defer watched.Close()

	// The first statement keeps a file of the working folder, such as random.py, from shadowing a library.
	command := exec.Command(interpreter(), "-u", "-B", "-c",
		"import sys; sys.path[:] = filter(None, sys.path)\n"+bootstrap, file)
	command.Env = append(os.Environ(), "ADVGAP_SERVER="+serverSources())
	command.Stdout, command.Stderr = os.Stderr, os.Stderr // What it prints must not mix with a result.
	command.ExtraFiles, command.SysProcAttr = []*os.File{theirs, watched}, &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		err = fault.Newf("cannot start Python (%v); set ADVGAP_PYTHON to an interpreter that has PyTorch", err) //nolint:errorlint // The file is not what is missing.
		return nil, errors.Join(err, stream.Close(), lifeline.Close())
	}
	p := &process{command: command, lifeline: lifeline, ended: make(chan struct{})}
	p.channel = newChannel(stream, p.explainEnd)
	go func() {
		_ = command.Wait() // Its state has the cause.
		close(p.ended)
		p.stop(0) // A child that it forked may hold the stream open.
	}()
	return p, nil
}

func serverSources() string {
	sources := map[string]string{}
	paths, _ := fs.Glob(python.Server, "advgap/_server/*.py") // They are part of the program.
	for _, path := range paths {
		source, _ := python.Server.ReadFile(path)
		sources[path] = string(source)
	}
	text, _ := json.Marshal(sources)
	return string(text)
}

// stop closes the stream, and kills the process and its children unless it ends within the given time.
func (p *process) stop(patience time.Duration) {
	_ = p.stream.Close() // It may be closed already.
	if p.command == nil {
		return
	}
	select {
	case <-p.ended:
	case <-time.After(patience):
	}
	if p.lifeline.Close() == nil {
		_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) // The group may be empty.
	}
	<-p.ended
}

// explainEnd says why the stream broke.
func (p *process) explainEnd(cause error) error {
	if p.stop(grace); p.command == nil {
		return fmt.Errorf("the Python that served it has gone (%w)", cause)
	} else if p.answered {
		return fmt.Errorf("its Python process ended in the middle of a call (%v)", p.command.ProcessState)
	}
	return fmt.Errorf("%s ended as it started (%v); plug-ins need Python 3.10 or later with PyTorch, and ADVGAP_PYTHON names another interpreter",
		interpreter(), p.command.ProcessState)
}
