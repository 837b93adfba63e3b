package provider

import (
	"cmp"
	"hash/maphash"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/throttle/throttle"
)

const (
	maxQueryCost = 1000 // Shopify refuses a query that asks for more
	mutationCost = 10
	maxPageSize  = 250
)

// shopifyCosts remembers what Shopify reserved for each query.
type shopifyCosts struct{ requested *lru.Cache[queryShape, int64] }

// A queryShape is equal for calls that cost the same. The estimate stands for
// the page sizes, which may be in variables.
type queryShape struct {
	text     uint64
	estimate int64
}

func (s *shopifyCosts) expected(c *throttle.Call) int64 { return s.costOf(shapeOf(c)) }

func (s *shopifyCosts) costOf(shape queryShape) int64 {
	if cost, known := s.requested.Get(shape); known {
		return cost
	}
	return shape.estimate
}

func shapeOf(c *throttle.Call) queryShape {
	var points int64
	query := graphQLQuery(c)
	if isMutation(query) {
		points = mutationCost * countMutations(query)
	} else {
		points = estimateQuery(c, query)
	}
	return queryShape{hashWithoutStrings(query), min(max(points, 1), maxQueryCost)}
}

// hashWithoutStrings is the same for queries that differ only in an ID or a cursor.
func hashWithoutStrings(query string) uint64 {
	var h maphash.Hash
	h.SetSeed(hashSeed)
	for query != "" {
		var text string
		text, query, _ = strings.Cut(query, `"`)
		_, query, _ = strings.Cut(query, `"`)
		_, _ = h.WriteString(text) // which never fails
	}
	return h.Sum64()
}

// countMutations counts the outermost selections, passing over arguments.
func countMutations(query string) int64 {
	var count, braces, parentheses int64
	for _, mark := range []byte(query) {
		switch {
		case mark == '(':
			parentheses++
		case mark == ')':
			parentheses--
		case parentheses > 0:
		case mark == '{':
			braces++
			if braces == 2 {
				count++
			}
		case mark == '}':
			braces--
		}
	}
	return max(count, 1)
}

// estimateQuery counts a point for each object that a query may return: each
// selection, times the page sizes of the connections around it. Fragments count
// as if all were spread at the costliest place where any is.
func estimateQuery(c *throttle.Call, query string) int64 {
	const maxLookups = 16 // each may search the whole body
	var operation, fragments int64
	points, spreads := &operation, int64(1)
	copies := append(make([]int64, 0, 16), 1) // for each open selection
	page := int64(1)
	lookups := 0
	for rest := query; operation+fragments < maxQueryCost; {
		i := strings.IndexAny(rest, "{}:")
		if i < 0 {
			break
		}
		name := strings.TrimSpace(rest[:i])
		mark := rest[i]
		around := copies[len(copies)-1]
		rest = rest[i+1:]
		if strings.Contains(name, "...") {
			spreads = max(spreads, around)
		}
		switch {
		case mark == '}':
			copies = copies[:max(1, len(copies)-1)]
			if len(copies) == 1 {
				points = &operation
			}
		case mark == '{':
			if len(copies) == 1 && strings.HasPrefix(name, "fragment ") {
				points = &fragments
			} else if !strings.HasSuffix(name, "edges") && !strings.HasSuffix(name, "pageInfo") {
				*points += around
			}
			copies, page = append(copies, min(around*page, maxQueryCost)), 1
		case (strings.HasSuffix(name, "first") || strings.HasSuffix(name, "last")) && !strings.Contains(name[max(0, len(name)-6):], "$"):
			page, lookups = maxPageSize, lookups+1
			if lookups <= maxLookups {
				page = pageSize(c, query, firstWord(rest))
			}
		}
	}
	return operation + spreads*fragments
}

// pageSize reads a number or a variable. A variable with no value is, as a rule,
// the unused one of first and last.
func pageSize(c *throttle.Call, query, value string) int64 {
	if name, ok := strings.CutPrefix(value, "$"); ok {
		value = cmp.Or(c.Field("variables."+name), defaultOf(query, value))
	}
	n, _ := strconv.ParseInt(value, 10, 64)
	return min(max(n, 1), maxPageSize)
}

// defaultOf returns the 50 in "$variable: Int = 50", or "".
func defaultOf(query, variable string) string {
	_, declaration, _ := strings.Cut(query, variable+":")
	if end := strings.IndexAny(declaration, "=$)"); end >= 0 && declaration[end] == '=' {
		return firstWord(declaration[end+1:])
	}
	return ""
}

func firstWord(text string) string {
	text = strings.TrimSpace(text)
	if end := strings.IndexAny(text, " \t\r\n,)"); end >= 0 {
		return text[:end]
	}
	return text
}
