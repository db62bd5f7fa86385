package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"html/template"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/table"
)

const pageFile = "report.html"

// A folder gathers a report's files, and keeps the first error.
type folder struct {
	files map[string][]byte
	err   error
}

func (f *folder) write(name string, content func(io.Writer) error) {
	var file bytes.Buffer
	if f.err == nil {
		f.err = content(&file)
		f.files[name] = file.Bytes()
	}
}

// table writes a table that has rows in every format, and returns it for the page. Only the CSV keeps its constant columns.
func (f *folder) table(name string, t table.Table) []exhibit {
	if t.Rows == nil {
		return nil
	}
	shown := condensed(t)
	e := exhibit{Title: t.Title, Notes: slices.Concat(shown.Foot, t.Notes), Rows: shown.Rows, Path: "tables/" + name, Formats: []string{".csv", ".md", ".tex"}}
	for i, content := range []func(io.Writer) error{t.CSV, shown.Markdown, shown.LaTeX} {
		f.write(e.Path+e.Formats[i], content)
	}
	return []exhibit{e}
}

func condensed(t table.Table) table.Table { return t.Condensed("arch", "source", "target") }

// plots writes figures in every format, and returns them for the page.
func (f *folder) plots(plots []plot) []exhibit {
	return lists.Each(plots, func(p plot) exhibit {
		e := exhibit{Title: p.title, Notes: []string{p.caption}, Path: f.unused("figures/" + slug(p.name)), Formats: figure.Formats}
		for _, format := range e.Formats {
			f.write(e.Path+format, func(w io.Writer) error { return p.Encode(w, format) })
		}
		e.Image = template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(f.files[e.Path+".svg"]))
		return e
	})
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// foreign matches the letters, digits and emoji that a slug cannot hold.
var foreign = regexp.MustCompile(`[^[:ascii:]\p{P}\p{Z}\p{Sm}]`)

// slug makes a file name that any system, shell and LaTeX takes as it is. Where that loses letters,
// a hash of the words follows, so that a figure's name does not depend on which others there are.
func slug(words string) string {
	const longest = 100
	words = strings.ReplaceAll(words, "β", "beta")
	name := notInSlug.ReplaceAllString(strings.ToLower(words), "-")
	if len(name) > longest || foreign.MatchString(words) {
		name = fmt.Sprintf("%s-%08x", strings.Trim(name[:min(len(name), longest)], "-"), crc32.ChecksumIEEE([]byte(words)))
	}
	return strings.Trim(name, "-")
}

func (f *folder) unused(stem string) string {
	name := stem
	for n := 2; f.files[name+figure.Formats[0]] != nil; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}
