package engine

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestWordsAreThoseOfPackageThrottle(t *testing.T) {
	sameWords(t, "Cause", CauseBudget)
	sameWords(t, "Source", Configured)
	sameWords(t, "EventKind", EventWait)
}

// sameWords compares the constants of a type here, from first on, with the root's.
func sameWords[T interface {
	~uint8
	fmt.Stringer
}](t *testing.T, typeName string, first T) {
	var ours, theirs []string
	next := first
	for _, c := range constants(t, ".", typeName) {
		if name := c.Names[0]; name.IsExported() && name.Name != "EventManyUnruled" {
			ours = append(ours, name.Name+" = "+strconv.Quote(next.String()))
			next++
		}
	}
	for _, c := range constants(t, "../..", typeName) {
		theirs = append(theirs, c.Names[0].Name+" = "+c.Values[0].(*ast.BasicLit).Value)
	}
	if len(ours) == 0 || !slices.Equal(ours, theirs) {
		t.Errorf("after go generate, the engine must have what package throttle has:\n%q\n%q", ours, theirs)
	}
}

// constants returns the group in a folder's source whose first constant has the named type.
func constants(t *testing.T, folder, typeName string) (specs []*ast.ValueSpec) {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.go")) // the pattern is valid
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			group, ok := decl.(*ast.GenDecl)
			if !ok || group.Tok != token.CONST || fmt.Sprint(group.Specs[0].(*ast.ValueSpec).Type) != typeName {
				continue
			}
			for _, spec := range group.Specs {
				specs = append(specs, spec.(*ast.ValueSpec))
			}
		}
	}
	return specs
}
