package main

import (
	"fmt"
	"html"
)

const (
	chartWidth  = 860
	panelWidth  = chartWidth / 2
	panelHeight = 148
	labelWidth  = 105
	longestBar  = 135
	barPitch    = 22
)

const chartStyle = `text{font:13px system-ui,sans-serif;fill:#1f2328}.title{font-weight:600}.note{font-size:11px;fill:#59636e}` +
	`.paper{fill:#fff}.bar{fill:#afb8c1}.ours{fill:#0969da}` +
	`@media(prefers-color-scheme:dark){text{fill:#e6edf3}.note{fill:#9198a1}.paper{fill:#0d1117}.bar{fill:#59636e}.ours{fill:#4493f8}}`

// chart draws a panel of bars for each time that has peers. Each panel has a linear scale of its own.
func (r result) chart() []byte {
	var body []byte
	panels := 0
	for _, f := range r.Figures {
		if len(f.Peers) > 0 && f.Unit == seconds {
			body = fmt.Appendf(body, "<g transform=\"translate(%d %d)\">\n%s</g>\n", 16+panels%2*panelWidth, 26+panels/2*panelHeight, f.panel())
			panels++
		}
	}
	height := (panels+1)/2*panelHeight + 36
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img">
<title>Time taken by cdclake, DuckLake, delta-rs and Spark with Hudi</title>
<style>%s</style>
<rect class="paper" width="100%%" height="100%%"/>
%s<text class="note" x="16" y="%d">Shorter is better. In brackets, the lead of each blue bar. A local folder; %s.</text>
</svg>
`, chartWidth, height, chartStyle, body, height-12, html.EscapeString(r.Machine))
}

func (f figure) panel() []byte {
	svg := fmt.Appendf(nil, "<text class=\"title\">%s</text>\n", html.EscapeString(f.Name))
	longest, y := max(f.Value, f.Later, f.Peers[duckLake], f.Peers[deltaRS], f.Peers[spark]), 10
	for _, bar := range []struct {
		label, class, text string
		value              float64
	}{
		{ours, "ours", quantity(f.Value, f.Unit), f.Value},
		{"publish=later", "ours", quantity(f.Later, f.Unit), f.Later},
		{"DuckLake", "bar", f.beside(duckLake), f.Peers[duckLake]},
		{deltaRS, "bar", f.beside(deltaRS), f.Peers[deltaRS]},
		{"Spark + Hudi", "bar", f.beside(spark), f.Peers[spark]},
	} {
		if bar.value == 0 {
			continue
		}
		width := max(1, longestBar*bar.value/longest)
		svg = fmt.Appendf(svg, `<text y="%d">%s</text><rect class="%s" x="%d" y="%d" width="%.1f" height="16"/><text x="%.1f" y="%[1]d">%[8]s</text>`+"\n",
			y+13, bar.label, bar.class, labelWidth, y, width, labelWidth+width+6, bar.text)
		y += barPitch
	}
	return svg
}
