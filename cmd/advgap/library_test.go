package main

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/promise"
)

// A sourcePackage is the parsed files of one folder, its tests apart.
type sourcePackage struct{ files, tests []*ast.File }

// sourcePackages parses every package of the module, by its path there.
func sourcePackages(t *testing.T) map[string]sourcePackage {
	t.Helper()
	root, all := promise.Root(t), map[string]sourcePackage{}
	testkit.OK(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." && regexp.MustCompile(`^(\..*|testdata|third_party|dist|runs)$`).MatchString(entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(name) != ".go" {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.ParseComments)
		p := all[filepath.Dir(name)]
		if strings.HasSuffix(name, "_test.go") {
			p.tests = append(p.tests, file)
		} else {
			p.files = append(p.files, file)
		}
		all[filepath.Dir(name)] = p
		return err
	}))
	maps.DeleteFunc(all, func(_ string, p sourcePackage) bool { return p.files == nil })
	return all
}

func (p sourcePackage) isLibrary(path string) bool {
	return p.files[0].Name.Name != "main" && !strings.Contains(path, "internal/")
}

func TestEachPackageExplainsItself(t *testing.T) {
	for path, p := range sourcePackages(t) {
		if !slices.ContainsFunc(p.files, func(f *ast.File) bool { return f.Doc != nil }) {
			t.Errorf("%s has no doc comment", path)
		}
		if p.isLibrary(path) && !slices.ContainsFunc(doc.Examples(p.tests...), func(e *doc.Example) bool { return e.Output != "" || path == "cli" }) {
			t.Errorf("%s has no example with an Output", path)
		}
		if p.isLibrary(path) && rows[path] == 0 {
			t.Errorf("%s is public, and in no row of the table of packages", path)
		}
	}
}

func TestCIRunsEachClaim(t *testing.T) {
	list, err := os.ReadFile("../../.ci/claims.sh")
	testkit.OK(t, err)
	for path, p := range sourcePackages(t) {
		for _, file := range p.tests {
			test := ""
			for node := range ast.Preorder(file) {
				switch node := node.(type) {
				case *ast.FuncDecl:
					test = node.Name.Name
				case *ast.SelectorExpr:
					if types.ExprString(node) == "testkit.Claim" && !regexp.MustCompile(`(?m)^\./`+path+` +`+test+`\b`).Match(list) {
						t.Errorf(".ci/claims.sh does not list %s of %s", test, path)
					}
				}
			}
		}
	}
}
