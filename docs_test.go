package advgap_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan     = regexp.MustCompile("`[^`]*`")
	link         = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(text string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestTheManualsLinksResolve(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	linked := map[string]bool{}
	for _, page := range append(pages, "README.md") {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			path, anchor, target := match[1], match[2], page
			if strings.Contains(path, "://") {
				continue
			}
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			linked[target] = linked[target] || page == "README.md"
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is missing", page, target)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, target)), anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", page, anchor, target)
			}
		}
	}
	for _, page := range pages {
		if !linked[page] {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}
