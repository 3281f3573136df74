package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth = 600
	margin     = 16
	barsLeft   = 210
	barsWidth  = 330
	barHeight  = 13
	rowHeight  = 19
)

// chart gathers the headline ratios of all parts.
type chart struct {
	panels []*panel
}

// panel is the ratios to one peer. Each has a scale of its own.
type panel struct {
	title  string
	labels []string
	ratios []float64
}

func (c *chart) add(title, label string, ratio float64) {
	i := slices.IndexFunc(c.panels, func(p *panel) bool { return p.title == title })
	if i < 0 {
		i, c.panels = len(c.panels), append(c.panels, &panel{title: title})
	}
	p := c.panels[i]
	p.labels, p.ratios = append(p.labels, label), append(p.ratios, ratio)
}

// write saves the chart as SVG. It has a background, so that a dark page can show it.
func (c *chart) write(path string) error {
	if len(c.panels) == 0 {
		return errors.New("there is no ratio to chart: they come from the parts throughput, locks and memory")
	}
	var body strings.Builder
	y := margin
	for _, p := range c.panels {
		y = p.draw(&body, y)
	}
	const page = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#1f2328">
<title>Three Latchkey nodes, as ratios to other stores</title>
<rect width="%[1]d" height="%[2]d" rx="6" fill="#fff"/>
%[3]s</svg>
`
	return os.WriteFile(path, fmt.Appendf(nil, page, chartWidth, y, &body), 0o644)
}

// draw returns where the next panel starts.
func (p *panel) draw(svg *strings.Builder, top int) int {
	const baseline = barHeight - 2 // of a row's text
	fmt.Fprintf(svg, `<text x="%d" y="%d" font-size="13" font-weight="bold">%s</text>`+"\n", margin, top+baseline, html.EscapeString(p.title))
	top += rowHeight + 6
	bottom, unit := top+len(p.ratios)*rowHeight, barsWidth/max(1, slices.Max(p.ratios))
	fmt.Fprintf(svg, `<path d="M%.1f %dV%d" stroke="#59636e" stroke-dasharray="3 2"/>`+"\n", barsLeft+unit, top-4, bottom)
	fmt.Fprintf(svg, `<text x="%.1f" y="%d" font-size="11" text-anchor="middle" fill="#59636e">equal</text>`+"\n", barsLeft+unit, bottom+baseline)
	for i, ratio := range p.ratios {
		y := top + i*rowHeight
		fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", barsLeft-8, y+baseline, html.EscapeString(p.labels[i]))
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="#3b78c4"/>`+"\n", barsLeft, y, ratio*unit, barHeight)
		fmt.Fprintf(svg, `<text x="%.1f" y="%d" stroke="#fff" stroke-width="4" paint-order="stroke">%.2f×</text>`+"\n", barsLeft+ratio*unit+5, y+baseline, ratio)
	}
	return bottom + rowHeight + 6
}
