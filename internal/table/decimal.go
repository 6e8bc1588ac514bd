package table

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warpfit/warpfit/internal/input"
)

// marks is what a table's numbers show of its decimal mark.
type marks struct {
	points, commas int      // numbers that can be read in one way only
	doubtful       []string // for each column, the first number such as 1,234 or, failing that, 1.234
	whole          []bool   // for each column, whether some number has no mark
}

// chooseDecimal settles how to read numbers such as 1,234 from the numbers that can be read in one way only. Failing those,
// a point marks decimals, and so does a comma between semicolons. But there 1.234 beside whole numbers is as likely to be grouped.
func (t *Table) chooseDecimal() error {
	if t.separator != ';' && (!strings.Contains(t.body.text, ",") || t.separator == ',' && !strings.Contains(t.body.text, `"`)) {
		return nil
	}
	m, err := t.countMarks()
	if t.commas = m.points == 0 && m.commas > 0; err != nil || (m.points > 0) != (m.commas > 0) {
		return err
	}
	for j, cell := range m.doubtful {
		hasComma, byCustom := strings.Contains(cell, ","), t.separator == ';' && m.points == 0
		if byCustom && m.whole[j] && cell != "" || !byCustom && hasComma {
			line := t.body.line + input.Line(t.body.text, max(strings.Index(t.body.text, cell), 0))
			return fmt.Errorf("line %d: the mark in %s could be for decimals or thousands: save the numbers with decimal points, ungrouped",
				line, input.Quote(cell))
		}
		t.commas = t.commas || hasComma
	}
	return nil
}

func (t *Table) countMarks() (marks, error) {
	const enough = 1000
	m, done := marks{doubtful: make([]string, t.Columns()), whole: make([]bool, t.Columns())}, errors.New("done")
	err := t.Scan(func(cells []string) error {
		for j, cell := range cells {
			if t.Numeric[j] {
				m.add(j, cell)
			}
		}
		if m.points+m.commas >= enough {
			return done
		}
		return nil
	})
	if errors.Is(err, done) {
		err = nil
	}
	return m, err
}

func (m *marks) add(j int, cell string) {
	if !strings.ContainsAny(cell, ".,") {
		m.whole[j] = m.whole[j] || cell != "0" && isDigits(cell)
		return
	}
	cell = bare(cell)
	mark, ambiguous := decimalMark(cell)
	if ambiguous && (m.doubtful[j] == "" || strings.Contains(cell, ",") && !strings.Contains(m.doubtful[j], ",")) {
		m.doubtful[j] = cell
	} else if _, ok := parseWithMark(cell, mark); ok && mark == '.' {
		m.points++
	} else if ok && mark == ',' {
		m.commas++
	}
}
