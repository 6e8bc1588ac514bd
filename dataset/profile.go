package dataset

import (
	"cmp"
	"math"
	"regexp"

	"github.com/warpfit/warpfit/internal/numeric"
)

// profile sums up the cells of a column.
type profile struct {
	rows, numbers, texts int
	percentages          int    // how many more of the numbers other than zero have a % sign than lack it
	word                 string // the first cell of text
	sum, low, high, last float64
	fractions, skips     bool  // some number is not whole; some is not one above the one before
	names                tally // only where they are needed
}

func (p *profile) add(r *row, j int) {
	p.rows++
	switch v, ok := r.number(j); {
	case !ok:
		p.texts, p.word = p.texts+1, cmp.Or(p.word, r.text(j))
	case !math.IsNaN(v):
		if p.numbers == 0 || v < p.low {
			p.low = v
		}
		if p.numbers == 0 || v > p.high {
			p.high = v
		}
		if r.isPercentage(j) {
			p.percentages++
		} else if v != 0 {
			p.percentages--
		}
		p.skips = p.skips || p.numbers > 0 && v != p.last+1
		p.fractions = p.fractions || v != math.Trunc(v)
		p.numbers, p.sum, p.last = p.numbers+1, p.sum+v, v
	}
}

// isMistyped reports whether a column with some text holds measurements, and not categories such as 0, 1, 2 and "3+".
func (p *profile) isMistyped() bool {
	different := 0
	for name := range p.names {
		if _, ok := numeric.Parse(name); ok {
			different++
		}
	}
	const fewWords = 3 // such as "n.d." and "<0.5", however often they come
	return 4*p.texts <= p.numbers && (different > 10 || p.fractions || p.texts == 1) || different > 10 && len(p.names)-different <= fewWords
}

// identifierName matches the names of columns that number the rows: "id", "PassengerId" and "row_no", but not "acid".
var identifierName = regexp.MustCompile(`^(?i:|#|unnamed: ?0|id|idx|index|no\.?|nr\.?|row|row ?(names?|number)|` +
	`sample|case|subject|patient|participant|specimen|obs|record)$|[ _.-](?i:id|no|nr)$|[a-z](Id|ID)$`)

// isIdentifier reports whether column j, of numbers, only identifies the rows. That would leak the target of a sorted file.
func (p *profile) isIdentifier(h header, j, width int) bool {
	if p.fractions || p.numbers < 5 || width < 3 {
		return false
	}
	if h.names == nil {
		return j == 0 && !p.skips && width > 3
	}
	return identifierName.MatchString(h.names[j]) && (len(p.names) == p.numbers || len(p.names) == maxSpellings)
}

// profileColumns sums up the rows that have a target. A second pass counts the names in columns that have text or could be identifiers.
func profileColumns(d *Data, answered []bool) ([]profile, error) {
	profiles := make([]profile, d.width())
	scan := func(visit func(r *row)) error {
		i := -1
		return d.scan(func(r *row) error {
			if i++; answered[i] {
				visit(r)
			}
			return nil
		})
	}
	err := scan(func(r *row) {
		for j := range profiles {
			profiles[j].add(r, j)
		}
	})
	var named []int
	for j := range profiles {
		if profiles[j].texts > 0 || d.names() != nil && identifierName.MatchString(d.names()[j]) {
			profiles[j].names, named = tally{}, append(named, j)
		}
	}
	if err != nil || named == nil {
		return profiles, err
	}
	return profiles, scan(func(r *row) {
		for _, j := range named {
			profiles[j].names.add(r.category(j))
		}
	})
}
