package cli

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

// redrawInterval is the delay before the bar first appears, and between its updates.
const redrawInterval = 100 * time.Millisecond

// progressBar shows progress on standard error, if that is a terminal.
type progressBar struct {
	terminal     *os.File // or nil
	columns      int
	bar          *progressbar.ProgressBar
	lastDrawTime time.Duration
}

func newProgressBar(c *cli.Context) *progressBar {
	f, ok := c.App.ErrWriter.(*escapingWriter).w.(*os.File)
	if !ok || c.Bool("quiet") {
		return &progressBar{}
	}
	columns, _, err := term.GetSize(int(f.Fd()))
	if err != nil { // f is not a terminal
		return &progressBar{}
	}
	return &progressBar{terminal: f, columns: cmp.Or(columns, 80)}
}

// draw updates the bar. It ignores the bar's errors, which must not fail a fit.
func (p *progressBar) draw(elapsed time.Duration, done float64, state string) {
	if p.terminal == nil || elapsed < p.lastDrawTime+redrawInterval {
		return
	}
	p.lastDrawTime = elapsed
	// The estimated total changes, so the bar counts thousandths. It never reaches the last step, after which it would stop drawing.
	const steps = 1000
	left := time.Duration(float64(elapsed) * (1 - done) / done).Round(time.Second)
	text := fmt.Sprintf("%s, %v left", state, max(left, time.Second))
	// A wrapped line cannot be overwritten, so on a narrow terminal the bar shrinks first, and then the text.
	const frame, usualText = 14, 50
	width := min(max(p.columns-frame-usualText, 4), 30)
	if p.bar == nil {
		p.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(p.terminal), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSetWidth(width), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	_ = p.bar.Set(min(int(done*steps), steps-1))
	p.bar.Describe(text[:min(len(text), max(p.columns-frame-width, 0))])
}

// clear erases the whole line, including the ^C that a terminal echoes.
func (p *progressBar) clear() {
	if p.bar != nil {
		printf(p.terminal, "\r%*s\r", p.columns-1, "")
	}
}
