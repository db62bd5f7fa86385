// Package progress shows how work is going: as bars on a terminal, and as plain
// lines elsewhere. The display travels in a context; without one, work is silent.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// lineInterval spaces the plain lines that stand in for a bar.
const lineInterval = 15 * time.Second

type display struct {
	out, log io.Writer
	terminal bool
	reword   func(string) string
	bars     atomic.Pointer[mpb.Progress] // set while a bar is drawn
}

type key struct{}

// To returns a context whose progress is written to out.
func To(ctx context.Context, out io.Writer) context.Context {
	file, ok := out.(*os.File)
	return context.WithValue(ctx, key{}, &display{out: out, log: io.Discard, reword: strings.Clone, terminal: ok && term.IsTerminal(int(file.Fd()))})
}

// Also returns a context whose progress is written to log too, as plain lines.
func Also(ctx context.Context, log io.Writer) context.Context {
	d := from(ctx)
	return context.WithValue(ctx, key{}, &display{out: d.out, log: log, reword: d.reword, terminal: d.terminal})
}

// Reworded returns a context whose lines go through reword.
func Reworded(ctx context.Context, reword func(string) string) context.Context {
	d := from(ctx)
	return context.WithValue(ctx, key{}, &display{out: d.out, log: d.log, reword: reword, terminal: d.terminal})
}

func from(ctx context.Context) *display {
	if d, ok := ctx.Value(key{}).(*display); ok {
		return d
	}
	return &display{out: io.Discard, log: io.Discard, reword: strings.Clone}
}

// Printf writes one line, above the bar if there is one.
func Printf(ctx context.Context, format string, args ...any) { from(ctx).printf(format, args...) }

func (d *display) printf(format string, args ...any) {
	out := d.out
	if bars := d.bars.Load(); bars != nil {
		out = bars
	}
	line := d.reword(fmt.Sprintf(format, args...))
	_, _ = fmt.Fprintln(out, line) // lost progress must not stop the work
	_, _ = fmt.Fprintln(d.log, line)
}

// A Bar follows one piece of work. Only the outermost is drawn.
type Bar struct {
	display        *display
	drawn          *mpb.Bar
	name           string
	total          int64
	done, skipped  atomic.Int64
	note           atomic.Value
	began, printed time.Time
}

// Start begins work of total units. The caller must [Bar.Finish] it.
func Start(ctx context.Context, name string, total int64) *Bar {
	d := from(ctx)
	b := &Bar{display: d, name: name, total: max(total, 1), began: time.Now(), printed: time.Now()}
	b.note.Store("")
	if d.terminal && d.bars.Load() == nil {
		bars := mpb.New(mpb.WithOutput(d.out), mpb.WithWidth(24))
		d.bars.Store(bars)
		b.drawn = bars.AddBar(0, // a bar of unknown length stays until Finish
			mpb.PrependDecorators(decor.Name(name)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return b.status() })))
		b.drawn.SetTotal(b.total, false)
	}
	return b
}

// Skip counts n units as done earlier, so that they do not shorten the ETA.
func (b *Bar) Skip(n int64) {
	b.skipped.Add(n)
	b.Add(n)
}

// Add counts n more units as done.
func (b *Bar) Add(n int64) {
	done := b.done.Add(n)
	if b.drawn != nil {
		b.drawn.SetCurrent(done)
	}
	if time.Since(b.printed) < lineInterval {
		return
	}
	if b.printed = time.Now(); b.display.terminal {
		_, _ = fmt.Fprintf(b.display.log, "%s: %s\n", b.name, b.status())
	} else {
		b.display.printf("%s: %s", b.name, b.status())
	}
}

// Notef sets the text that follows the ETA.
func (b *Bar) Notef(format string, args ...any) { b.note.Store("  " + fmt.Sprintf(format, args...)) }

func (b *Bar) status() string {
	done, eta := min(b.done.Load(), b.total), "?"
	if timed := done - b.skipped.Load(); timed > 0 {
		left := float64(time.Since(b.began)) * float64(b.total-done) / float64(timed)
		eta = time.Duration(left).Round(time.Second).String()
	}
	return fmt.Sprintf("%d%%, ETA %s%s", 100*done/b.total, eta, b.note.Load())
}

// Finish removes the bar.
func (b *Bar) Finish() {
	if b.drawn != nil {
		b.drawn.Abort(true)
		b.display.bars.Swap(nil).Wait()
		b.drawn = nil
	}
}
