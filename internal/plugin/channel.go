package plugin

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// protocol is PROTOCOL of python/advgap/_server/channel.py.
const protocol = 1

// A message is a call, or the reply to one. It is sent as the length of its JSON, that JSON, and its tensors' bytes.
type message struct {
	Op      string   `json:"op"` // "return" in a reply
	Tensors []tensor `json:"tensors,omitempty"`
	Release []int    `json:"release,omitempty"` // the keys of forward passes whose gradients will not be asked for any more
	Error   string   `json:"error,omitempty"`

	Protocol int      `json:"protocol,omitempty"`
	Name     string   `json:"name,omitempty"`
	Output   string   `json:"output,omitempty"`
	Key      int      `json:"key,omitempty"` // under which a forward pass is kept for its backward passes
	Seed     *int     `json:"seed,omitempty"`
	Eps      *float64 `json:"eps,omitempty"`
	Norm     string   `json:"norm,omitempty"`
	Device   string   `json:"device,omitempty"`
	Path     string   `json:"path,omitempty"`

	Files  map[string]string `json:"files,omitempty"`
	State  string            `json:"state,omitempty"`
	Access string            `json:"access,omitempty"`
	Limit  string            `json:"limit,omitempty"`
	Random bool              `json:"random,omitempty"`
}

// A tensor holds float32, or int64 for the labels that are sent to Python.
type tensor struct {
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
	bytes []byte
}

func floats(t *torch.Tensor) tensor {
	return tensor{"float32", t.Shape(), t.Detach().To(torch.Float32).Bytes()}
}

func labels(t *torch.Tensor) tensor { return tensor{"int64", t.Shape(), t.To(torch.Int64).Bytes()} }

func (t tensor) upload(s *torch.Session) *torch.Tensor {
	return s.FromBytes(t.bytes, torch.Float32, t.Shape...)
}

// A channel makes one call at a time. While it waits for the reply it answers Python's calls, which may call again.
type channel struct {
	stream   net.Conn
	reader   *bufio.Reader
	explain  func(error) error
	broken   error // why the stream broke, once it has
	answered bool  // whether it has ever had a message
	keys     int   // the last that was given out

	released struct { // Autograd may release on any thread.
		sync.Mutex
		keys []int
	}
	onRelease func(key int)
}

func newChannel(stream net.Conn, explain func(error) error) *channel {
	return &channel{stream: stream, reader: bufio.NewReader(stream), explain: explain}
}

// call returns Python's reply. answer handles the calls that Python makes meanwhile.
func (c *channel) call(m message, answer func(message) (message, error)) (message, error) {
	for c.broken == nil {
		got, err := c.exchange(m)
		switch {
		case err != nil:
			c.broken = c.explain(err)
		case got.Op == "return" && got.Error != "":
			return got, fault.Newf("%s", got.Error)
		case got.Op == "return":
			return got, nil
		case answer == nil:
			m = message{Op: "return", Error: "the model that an attack is given lasts only until that attack returns"}
		default:
			if m, err = answer(got); err != nil {
				m = message{Error: err.Error()}
			}
			m.Op = "return"
		}
	}
	return message{}, c.broken
}

func (c *channel) exchange(m message) (got message, _ error) {
	c.released.Lock()
	m.Release, c.released.keys = c.released.keys, nil
	c.released.Unlock()
	header, err := json.Marshal(m)
	parts := net.Buffers{binary.LittleEndian.AppendUint32(nil, uint32(len(header))), header}
	for _, t := range m.Tensors {
		parts = append(parts, t.bytes)
	}
	if _, unsent := parts.WriteTo(c.stream); err != nil || unsent != nil {
		return got, errors.Join(err, unsent)
	}

	var length uint32
	if err := binary.Read(c.reader, binary.LittleEndian, &length); err != nil {
		return got, err
	}
	if err := json.NewDecoder(io.LimitReader(c.reader, int64(length))).Decode(&got); err != nil {
		return got, err
	}
	for i, t := range got.Tensors {
		got.Tensors[i].bytes = make([]byte, number.Product(t.Shape)*torch.Float32.Size())
		if _, err := io.ReadFull(c.reader, got.Tensors[i].bytes); err != nil {
			return got, err
		}
	}
	for _, key := range got.Release {
		if c.onRelease != nil {
			c.onRelease(key)
		}
	}
	c.answered = true
	return got, nil
}

func (c *channel) release(key int) {
	c.released.Lock()
	defer c.released.Unlock()
	c.released.keys = append(c.released.keys, key)
}
