package recipients

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var goodFiles = map[string]string{
	"clean":             "12\n34\n",
	"BOM and CRLF":      "\uFEFF12\r\n34",
	"blanks":            "\n  12\u00a0\n\n\t34 \n \n",
	"heading":           "\uFEFF\r\nRecipient ID\r\n12\r\n34\r\n",
	"empty columns":     "\"psid\",\n\"12\",\n,\n\"34\",\n",
	"repeats":           "12\n34\n12\n",
	"UTF-16":            "\xff\xfe1\x002\x00\r\x00\n\x003\x004\x00",
	"more numbers":      "id,name,PSID,age\n1,\"Lee, Ann\",12,40\n2,Bob,34,\n",
	"title, semicolons": "Spring 2027;;\nExported;2027-01-02;\n;;\nName;Page-scoped ID;Score\nAnn;12;1,5\nBob;34;2,5\n",
	"unknown heading":   "Spring 2027\nName\tKennung\nAnn\t12\nBob\t34\n",
	"no heading":        "Ann,12\nBob,34,new\n",
	"kept as text":      "sep=;\npsid;name\n=\"12\";Ann\n'34;Bob\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, file := range goodFiles {
		if got, err := Read(strings.NewReader(file), PageScopedIDs); err != nil || !slices.Equal(got, []string{"12", "34"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestDeviceTokens(t *testing.T) {
	want := []string{"dQw4:APA91b-x_Y", "ExponentPushToken[abcdefghijklmnop]", "device-17"}
	for _, layout := range []string{
		"%s\n%s\n%s\n",
		"user id;Device Token\n1;%s\n2;%s\n3;%s\n",
		"who,since,address\nAnn,2027-01-02,%s\nBob,2027-01-02T10:00:00Z,%s\nbob2@example.com,,%s\n",
	} {
		file := fmt.Sprintf(layout, want[0], want[1], want[2])
		if got, err := Read(strings.NewReader(file), DeviceTokens); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", file, got, err)
		}
	}
}

var badFiles = map[string]string{
	"12\n\nbob\n":                         "line 3: column 1 should hold a Page-scoped ID",
	"psid\nname\n12\n":                    "line 2:",
	"12x\n34\n":                           "line 1:",
	"12\npsid\n34\n":                      "line 2:",
	"psid\n1.23457E+15\n":                 "line 2: 1.23457E+15 is an ID that a spreadsheet has rounded",
	"psid\n1,23457E+15\n":                 "line 2: 1,23457E+15 is an ID",
	"1,23457E+15\n":                       "line 1: 1,23457E+15 is an ID",
	"Ann;12\nBob;1,23457E+15\n":           "line 2: 1,23457E+15 is an ID",
	"psid\n1,234,567\n":                   "line 2: it has 3 columns",
	"psid,age\n,34\n12,35\n":              "line 2: column 1",
	"id,age\n12,34\n":                     `columns 1 and 2 could both be the recipients; give the right one the heading "psid"`,
	"name,psid\nAnn,12\nTotal:,12\n":      "line 3: it is a row of totals",
	"psid,PSID\n12,34\n":                  "same heading",
	"psid,name\n12,\"Ann\n34,Bob\n":       "line 2: a quote is not closed",
	"12\nTOKEN=secret\n":                  "line 2:",
	"name\nsecret\n":                      "line 2: no column holds",
	"12\n" + strings.Repeat("1", 100_000): "line 2:",
	"psid\n":                              "no recipients",
	"":                                    "no recipients",

	"1234567890123410\n1234567890123420\n1234567890123430\n1234567890123440\n12345678901234500\n": "end in zeros",
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range badFiles {
		got, err := Read(strings.NewReader(file), PageScopedIDs)
		if got != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.30q: got %q, %v; want %q", file, got, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range goodFiles {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		list, err := Read(strings.NewReader(file), PageScopedIDs)
		if (err == nil) == (len(list) == 0) || slices.ContainsFunc(list, func(id string) bool { return !isNumber(id) }) {
			t.Fatalf("got %q, %v", list, err)
		}
	})
}

func BenchmarkMillionTokens(b *testing.B) {
	var file strings.Builder
	file.WriteString("name,token,joined\n")
	for i := range 1_000_000 {
		fmt.Fprintf(&file, "Ann Lee,%064x,2027-01-02\n", i+0xa<<44)
	}
	for b.Loop() {
		if list, err := Read(strings.NewReader(file.String()), DeviceTokens); len(list) != 1_000_000 {
			b.Fatal(len(list), err)
		}
	}
}
