package report

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/table"
)

const (
	pageFile = "report.html"
	listFile = ".report-files" // what the last report wrote, so that nobody else's files are ever removed
)

// A folder takes a report's files, and keeps the first error.
type folder struct {
	dir     string
	written []string
	err     error
}

func (f *folder) write(name string, content func(io.Writer) error) {
	if f.err == nil {
		f.written, f.err = append(f.written, name), atomicfile.Write(filepath.Join(f.dir, name), content)
	}
}

// table writes a table that has rows in every format, and returns it for the page.
func (f *folder) table(name string, t table.Table) []exhibit {
	if t.Rows == nil {
		return nil
	}
	e := exhibit{Title: t.Title, Notes: t.Notes, Rows: t.Rows, Path: "tables/" + name, Formats: []string{".csv", ".md", ".tex"}}
	for i, content := range []func(io.Writer) error{t.CSV, t.Markdown, t.LaTeX} {
		f.write(e.Path+e.Formats[i], content)
	}
	return []exhibit{e}
}

// plots writes figures in every format, and returns them for the page.
func (f *folder) plots(plots []plot) []exhibit {
	return each(plots, func(p plot) exhibit {
		e := exhibit{Title: p.title, Notes: []string{p.caption}, Path: f.unused("figures/" + slug(p.name)), Formats: figure.Formats}
		var svg bytes.Buffer
		for _, format := range e.Formats {
			f.write(e.Path+format, func(w io.Writer) error {
				if format == ".svg" {
					w = io.MultiWriter(w, &svg)
				}
				return p.Encode(w, format)
			})
		}
		e.Image = template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes()))
		return e
	})
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// slug makes a file name that any system, shell and LaTeX takes as it is.
func slug(words string) string {
	name := notInSlug.ReplaceAllString(strings.ToLower(strings.ReplaceAll(words, "β", "beta")), "-")
	return strings.Trim(name[:min(len(name), 100)], "-")
}

func (f *folder) unused(stem string) string {
	name := stem
	for n := 2; slices.Contains(f.written, name+figure.Formats[0]); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}

var exhibitFile = regexp.MustCompile(`^(figures|tables)/[a-z0-9-]+\.[a-z]+$`)

// close removes the tables and figures of an earlier report that this one has not replaced.
func (f *folder) close() error {
	if f.err != nil {
		return f.err
	}
	list := filepath.Join(f.dir, listFile)
	earlier, _ := os.ReadFile(list) // a first report has none
	for name := range strings.FieldsSeq(string(earlier)) {
		if exhibitFile.MatchString(name) && !slices.Contains(f.written, name) {
			f.err = cmp.Or(f.err, os.RemoveAll(filepath.Join(f.dir, name)))
		}
	}
	return cmp.Or(f.err, atomicfile.WriteBytes(list, []byte(strings.Join(f.written, "\n")+"\n")))
}
