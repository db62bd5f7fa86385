package advgap_test

import (
	"io/fs"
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

// manual lists the pages under docs.
func manual() []string {
	top, _ := filepath.Glob("docs/*.md")
	guides, _ := filepath.Glob("docs/guides/*.md")
	return append(top, guides...)
}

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
	pages := manual()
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

// goName matches code such as `Perturb`, `traitsOf` or `attacks.Ball`, and no key or flag.
var goName = regexp.MustCompile("`((?:[a-z]+\\.)?[A-Z][a-z]+\\w*(?:\\.\\w+)?|[a-z]+[A-Z][a-z]\\w*)`")

func TestTheManualNamesOnlyCodeThatExists(t *testing.T) {
	var paths, code strings.Builder
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path == "third_party" {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		text, err := os.ReadFile(path)
		paths.WriteString("/" + path + "\n")
		code.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	words := regexp.MustCompile(`\w+`).FindAllString(code.String(), -1)
	for _, page := range append(manual(), "README.md") {
		for _, match := range regexp.MustCompile("`([\\w/]+\\.go)`").FindAllStringSubmatch(prose(t, page), -1) {
			if !strings.Contains(paths.String(), "/"+match[1]+"\n") {
				t.Errorf("%s names %s, which is missing", page, match[1])
			}
		}
		for _, match := range goName.FindAllStringSubmatch(prose(t, page), -1) {
			if name := match[1]; (strings.Contains(name, ".") || page == "docs/architecture.md") && !slices.Contains(words, name[strings.LastIndex(name, ".")+1:]) {
				t.Errorf("%s names %s, which no Go file has", page, name)
			}
		}
	}
}
