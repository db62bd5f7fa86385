package table

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

var markdownSigns = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$#!@]|://")

func markdown(text string) string { return markdownSigns.ReplaceAllString(OneLine(text), `\$0`) }

func markdownNumber(text string) string { return strings.ReplaceAll(text, "*", `\*`) }

// Markdown writes the title, the table in GitHub's form, and the notes.
func (t Table) Markdown(w io.Writer) error {
	lines := t.lines(" | ", markdown, markdownNumber, "**%s**")
	text := fmt.Sprintf("**%s**\n\n| %s |\n|%s\n| %s |\n", markdown(t.Title), lines[0], t.alignment("---|", "--:|"), strings.Join(lines[1:], " |\n| "))
	for _, note := range slices.Concat(t.Foot, t.Notes) {
		text += "\n" + markdown(note) + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

func (t Table) alignment(left, right string) (columns string) {
	for _, c := range t.Rows[0] {
		if c.Numeric() {
			columns += right
		} else {
			columns += left
		}
	}
	return columns
}
