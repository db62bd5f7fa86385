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
		if p.isLibrary(path) && !slices.ContainsFunc(doc.Examples(p.tests...), func(e *doc.Example) bool { return e.Output != "" }) {
			t.Errorf("%s has no example with an Output", path)
		}
		if p.isLibrary(path) && rows[path] == 0 {
			t.Errorf("%s is public, and in no row of the table of packages", path)
		}
	}
}

func TestPromisedLibrary(t *testing.T) {
	var lines []string
	for path, p := range sourcePackages(t) {
		for _, file := range p.files {
			if p.isLibrary(path) {
				e := exports{T: t, path: path, file: file}
				for _, declaration := range file.Decls {
					e.declaration(declaration)
				}
				lines = append(lines, e.lines...)
			}
		}
	}
	promise.Kept(t, "go", lines)
}

// exports lists what one file exports.
type exports struct {
	*testing.T
	path  string
	file  *ast.File
	lines []string
}

func (e *exports) add(words ...string) {
	e.lines = append(e.lines, e.path+": "+strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

func (e *exports) declaration(d ast.Decl) {
	switch d := d.(type) {
	case *ast.FuncDecl:
		switch {
		case !d.Name.IsExported():
		case d.Recv == nil:
			e.add("func", d.Name.Name+e.typeParameters(d.Type.TypeParams)+strings.TrimPrefix(e.text(d.Type), "func"))
		case ast.IsExported(strings.TrimPrefix(types.ExprString(d.Recv.List[0].Type), "*")):
			e.add("method", "("+e.text(d.Recv.List[0].Type)+")", d.Name.Name+strings.TrimPrefix(e.text(d.Type), "func"))
		}
	case *ast.GenDecl:
		for _, spec := range d.Specs {
			if named, ok := spec.(*ast.TypeSpec); ok && named.Name.IsExported() {
				e.namedType(named)
			} else if values, ok := spec.(*ast.ValueSpec); ok {
				e.values(d.Tok, values)
			}
		}
	}
}

func (e *exports) values(kind token.Token, spec *ast.ValueSpec) {
	for i, name := range spec.Names {
		if name.IsExported() && kind == token.CONST && spec.Values != nil {
			e.add("const", name.Name, e.text(spec.Type), "=", types.ExprString(spec.Values[i]))
		} else if name.IsExported() {
			e.add(kind.String(), name.Name, e.text(spec.Type))
		}
	}
}

func (e *exports) namedType(spec *ast.TypeSpec) {
	name := spec.Name.Name + e.typeParameters(spec.TypeParams)
	switch of := spec.Type.(type) {
	case *ast.StructType:
		e.add("type", name, "struct")
		for _, member := range e.members(of.Fields) {
			e.add("field", name+"."+member)
		}
	case *ast.InterfaceType: // on one line, as a further method breaks whoever implements it
		e.add("type", name, "interface {", strings.Join(e.members(of.Methods), "; "), "}")
	default:
		e.add("type", name, map[bool]string{true: "="}[spec.Assign.IsValid()], e.text(of))
	}
}

func (e *exports) typeParameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + strings.Join(e.members(list), ", ") + "]"
}

func (e *exports) members(list *ast.FieldList) (members []string) {
	for _, field := range list.List {
		if field.Names == nil {
			members = append(members, "("+e.text(field.Type)+")")
		}
		for _, name := range field.Names {
			if name.IsExported() {
				members = append(members, name.Name+" "+e.text(field.Type))
			}
		}
	}
	return members
}

// text writes a type without its parameters' names, and checks that a user can name each part.
func (e *exports) text(of ast.Expr) string {
	if of == nil {
		return ""
	}
	ast.Inspect(of, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FieldList:
			var unnamed []*ast.Field
			for _, field := range n.List {
				unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
			}
			n.List = unnamed
		case *ast.SelectorExpr:
			internal := regexp.MustCompile(`/internal/(.*/)?` + types.ExprString(n.X) + `"$`)
			if slices.ContainsFunc(e.file.Imports, func(i *ast.ImportSpec) bool { return internal.MatchString(i.Path.Value) }) {
				e.Errorf("%s shows its users the internal type %s", e.path, types.ExprString(n))
			}
			return false
		case *ast.Ident:
			if !n.IsExported() && types.Universe.Lookup(n.Name) == nil {
				e.Errorf("%s shows its users the unexported type %s", e.path, n.Name)
			}
		}
		return true
	})
	return types.ExprString(of)
}
