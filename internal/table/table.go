// Package table reads a text file as a spreadsheet or CRM saves it: cells parted
// by commas, semicolons, tabs or bars, in UTF-8 or in UTF-16 with a byte order mark.
package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxRow = 64 << 10 // bytes

// Table is a file that has been read into memory.
type Table struct {
	text      []byte
	separator rune
}

// Row is a row that has something in it.
type Row struct {
	Line  int      // where it starts, from 1
	Cells []string // without the spaces around them; the last is not empty
}

// Cell returns the text in a column, counted from 0, or "" past the row's end.
func (r Row) Cell(column int) string {
	if column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// CheckNotTotal refuses a row that sums up those above it. Give it a table's last
// row, whose numbers would otherwise pass for data.
func (r Row) CheckNotTotal() error {
	if slices.Contains([]string{"total", "totals", "grandtotal", "sum", "count", "average"}, Heading(r.Cell(0))) {
		return fmt.Errorf("line %d: it is a row of totals; delete it", r.Line)
	}
	return nil
}

// Read reads a file of at most maxSize bytes.
func Read(r io.Reader, maxSize int) (*Table, error) {
	text, err := io.ReadAll(io.LimitReader(r, int64(maxSize)+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxSize>>20)
	}
	text, _, err = transform.Bytes(encoding.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the file is not text; save it as CSV in UTF-8")
	}
	if !bytes.Contains(text, []byte("\n")) { // Excel's "CSV (Macintosh)"
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return &Table{text, separatorOf(text)}, nil
}

// separatorOf returns the separator that splits the most of the first rows. A
// comma loses a tie, since it also stands in numbers and names.
func separatorOf(text []byte) rune {
	const sample = 100
	best, most := ',', 0
	for _, separator := range "\t;|," {
		records, split := newReader(text[:min(len(text), maxRow)], separator), 0
		for range sample {
			cells, _ := records.Read()
			if separator == '\t' { // one beside a lone cell is only white space
				cells = slices.DeleteFunc(cells, func(cell string) bool { return clean(cell) == "" })
			}
			if len(cells) > 1 {
				split++
			}
		}
		if split > most {
			best, most = separator, split
		}
	}
	return best
}

func newReader(text []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.LazyQuotes = true
	r.TrimLeadingSpace = separator != '\t' // or it would drop empty cells
	return r
}

// Separator returns what parts the cells. It is a comma if there is one column.
func (t *Table) Separator() rune { return t.separator }

// Rows yields the rows from the top, and stops after an error. An error names a
// line, but does not quote it: the wrong file may hold secrets.
func (t *Table) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		records := newReader(t.text, t.separator)
		for {
			row, err := t.next(records)
			if errors.Is(err, io.EOF) {
				return
			}
			isEmpty := err == nil && len(row.Cells) == 0
			if isEmpty {
				continue
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

func (t *Table) next(records *csv.Reader) (Row, error) {
	start := records.InputOffset()
	cells, err := records.Read()
	if err != nil {
		return Row{}, err
	}
	line, _ := records.FieldPos(0)
	raw := bytes.Trim(t.text[start:records.InputOffset()], "\r\n")
	if bytes.IndexByte(raw, '\n') >= 0 {
		// A stray quote is forgiven within a line, but must not swallow the rows below.
		strict := newReader(raw, t.separator)
		strict.LazyQuotes = false
		if _, err := strict.Read(); err != nil {
			return Row{}, fmt.Errorf("line %d: a quote is not closed", line)
		}
	}
	if len(raw) > maxRow {
		return Row{}, fmt.Errorf("line %d: it is longer than %d KiB", line, maxRow>>10)
	}
	width := 0
	for i, cell := range cells {
		cells[i] = clean(cell)
		if cells[i] != "" {
			width = i + 1
		}
	}
	return Row{line, cells[:width]}, nil
}

// clean takes off spaces, invisible characters, and the marks that make a
// spreadsheet keep a number as text: '123 and ="123".
func clean(cell string) string {
	if strings.HasPrefix(cell, `="`) {
		cell = cell[1:]
	}
	return strings.TrimFunc(cell, func(r rune) bool {
		isInvisible := unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
		return r == '"' || r == '\'' || isInvisible
	})
}

// Heading returns a cell in the form in which headings are compared: its letters
// and digits, in lower case. "Recipient ID" and "recipient_id" are the same.
func Heading(cell string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, cell)
}
