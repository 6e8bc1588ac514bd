package registration

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
)

var tuned = func() map[string]float64 {
	m := map[string]float64{}
	for kv := range strings.FieldsSeq(os.Getenv("TUNE")) {
		k, v, _ := strings.Cut(kv, "=")
		m[k], _ = strconv.ParseFloat(v, 64)
	}
	return m
}()

func tune(name string, value float64) float64 {
	if v, ok := tuned[name]; ok {
		return v
	}
	return value
}

func debugTrials(trials []*fit) {
	if tune("debug", 0) == 0 {
		return
	}
	if len(trials) > 12 && tune("debug", 0) == 1 {
		return
	}
	println("round")
	for i, f := range trials {
		println(fmt.Sprintf("  %2d it=%2d L=%7.3f sigma=%.3f w=%.2f cells=%d,%d gap=%.3f", i, f.iterations, f.likelihood-math.Log(.5)-f.logOutlierDensity(), f.sigma, f.outliers, f.problem.source.cells.at(f.depths[0]), f.problem.target.cells.at(f.depths[1]), f.problem.source.gap(f.model.placed(), f.problem.givenStart())))
	}
}
