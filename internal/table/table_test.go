package table

import (
	"fmt"
	"strings"
	"testing"
)

func show(text string) string {
	t, err := Read(strings.NewReader(text), 1<<20)
	if err != nil {
		return err.Error()
	}
	var rows []string
	for row, err := range t.Rows() {
		if err != nil {
			return err.Error()
		}
		rows = append(rows, fmt.Sprint(row.Line, ":", strings.Join(row.Cells, "/")))
	}
	return strings.Join(rows, " ")
}

func TestRows(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n":                        "1:a/b 2:1/2",
		"\uFEFFa;b\r\n\r\n1,5;2;;\r\n;;":    "1:a/b 3:1,5/2",
		"a\t\tb\r1\t\t2\r":                  "1:a//b 2:1//2",
		"a | b\n1 | 2":                      "1:a/b 2:1/2",
		"a,b\n1,\"x;y\"\n2,x;y\n":           "1:a/b 2:1/x;y 3:2/x;y",
		"\xff\xfe1\x00\n\x002\x00":          "1:1 2:2",
		"=\"12\",'34,\u00a056\u200b\n":      "1:12/34/56",
		"1,\"two\nlines\"\n2,a 5\" nail\n":  "1:1/two\nlines 3:2/a 5\" nail",
		"1,a\n2,\"open\n3,c\n":              "line 2: a quote is not closed",
		"1\n" + strings.Repeat("1", 70_000): "line 2: it is longer than 64 KiB",
		"PK\x03\x04\x00":                    "the file is not text; save it as CSV in UTF-8",
		strings.Repeat("\n", 1<<20+1):       "the file is larger than 1 MiB",
	} {
		if got := show(text); got != want {
			t.Errorf("%.40q: got %q, want %q", text, got, want)
		}
	}
}
