package report

import (
	"image/color"
	"io"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const mostPlotted = 1500 // points of one series

// chart is a plot under construction, with the first error in making it.
type chart struct {
	*plot.Plot
	err error
}

func newChart(x, y string) *chart {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text, p.Y.Label.Padding = x, y, 6
	for _, style := range []*draw.TextStyle{&p.Title.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label} {
		style.Font.Variant = "Sans"
	}
	return &chart{Plot: p}
}

// sample returns an even sample of n points, with the first and the last.
func sample(n int, point func(i int) (x, y float64)) plotter.XYs {
	points := make(plotter.XYs, min(n, mostPlotted))
	for i := range points {
		points[i].X, points[i].Y = point(i * (n - 1) / max(len(points)-1, 1))
	}
	return points
}

// curve adds a line, with its points marked if they are few.
func (c *chart) curve(colour color.RGBA, points plotter.XYs) {
	line, err := plotter.NewLine(points)
	if err != nil {
		c.err = err
		return
	}
	line.Color, line.Width = colour, 1.5
	c.Add(line)
	if len(points) <= 30 {
		c.dots(colour, points)
	}
}

func (c *chart) dots(colour color.RGBA, points plotter.XYs) {
	scatter, err := plotter.NewScatter(points)
	if err != nil {
		c.err = err
		return
	}
	scatter.GlyphStyle = draw.GlyphStyle{Color: colour, Radius: 2, Shape: draw.CircleGlyph{}}
	c.Add(scatter)
}

// logY makes the y axis logarithmic if the values so far are positive and span a factor of ten.
func (c *chart) logY() {
	if c.Y.Min > 0 && c.Y.Max > 10*c.Y.Min {
		c.Y.Scale, c.Y.Tick.Marker = plot.LogScale{}, plot.TickerFunc(func(low, high float64) []plot.Tick {
			ticks := plot.LogTicks{}.Ticks(low, high)
			for i, tick := range ticks {
				if !tick.IsMinor() {
					ticks[i].Label = strconv.FormatFloat(tick.Value, 'g', 3, 64)
				}
			}
			return ticks
		})
	}
}

// histogram adds the counts of values from 0 to top. The last bar also holds those above.
func (c *chart) histogram(values []float64, top float64) {
	bars := plotter.Histogram{Bins: make([]plotter.HistogramBin, 50), FillColor: blue}
	bars.LineStyle = draw.LineStyle{Color: white, Width: 0.5}
	bars.Width = top / float64(len(bars.Bins))
	for i := range bars.Bins {
		bars.Bins[i] = plotter.HistogramBin{Min: float64(i) * bars.Width, Max: float64(i+1) * bars.Width}
	}
	for _, v := range values {
		bars.Bins[int(min(v/bars.Width, float64(len(bars.Bins)-1)))].Weight++
	}
	c.Add(&bars)
}

func (c *chart) figure(caption string) (figure, error) {
	return embedded(caption, "image/svg+xml", func(w io.Writer) error {
		if c.err != nil {
			return c.err
		}
		const width, height, margin = 400, 260, 8
		canvas, err := draw.NewFormattedCanvas(vg.Points(width), vg.Points(height), "svg")
		if err != nil {
			return err
		}
		c.Draw(draw.Crop(draw.New(canvas), margin, -2*margin, margin, -margin))
		_, err = canvas.WriteTo(w)
		return err
	})
}

// quantiles returns the values below which the given shares of a sample of values lie.
func quantiles(values []float64, shares ...float64) []float64 {
	sorted := make([]float64, min(len(values), mostDrawn))
	for i := range sorted {
		sorted[i] = values[i*len(values)/len(sorted)]
	}
	slices.Sort(sorted)
	at := make([]float64, len(shares))
	for i, share := range shares {
		at[i] = sorted[int(share*float64(len(sorted)-1))]
	}
	return at
}
