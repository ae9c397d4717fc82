package main

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"betanmf/cpu"
)

// writeLine appends a line to the page, and prints it.
func (b *bench) writeLine(format string, args ...any) {
	line := fmt.Sprintf(format, args...) + "\n"
	b.page = append(b.page, line...)
	fmt.Print(line)
}

// writeHeading starts the page with its hardware, its date and the command that writes it.
func (b *bench) writeHeading(title, hardware, command string) {
	b.writeLine("# %s\n", title)
	b.writeLine("%s; %s. Written by `%s`; [the method](../docs/benchmarks.md).", hardware, time.Now().Format(time.DateOnly), command)
}

func (b *bench) writeCPUHeading(title string) {
	b.writeHeading(title, describeCPU(), "go run ./bench "+b.suite)
}

func (b *bench) writeGPUHeading(title, hardware string) {
	b.writeHeading(title, hardware, "make bench SUITE="+b.suite)
}

func describeCPU() string { return fmt.Sprintf("%s, %d threads", cpu.Name(), runtime.GOMAXPROCS(0)) }

// startTable starts a section that contains a table.
func (b *bench) startTable(title string, columns ...any) {
	b.writeLine("\n## %s\n", title)
	b.writeRow(columns...)
	b.writeLine("|%s", strings.Repeat("---|", len(columns)))
	b.currentRow = ""
}

func (b *bench) writeRow(cells ...any) {
	b.writeLine(strings.Repeat("| %v ", len(cells))+"|", cells...)
}

func formatMillis(seconds float64) string {
	if seconds >= 0.0995 {
		return fmt.Sprintf("%.0f", 1e3*seconds)
	}
	return fmt.Sprintf("%#.3g", 1e3*seconds)
}

func formatTiming(seconds float64, iterations int) string {
	return fmt.Sprintf("%s (%d)", formatMillis(seconds), iterations)
}

func formatRatio(ratio float64) string      { return fmt.Sprintf("%.2f×", ratio) }
func formatPercent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }
func formatMegabytes(bytes float64) string  { return fmt.Sprintf("%.1f", bytes/1e6) }
func formatLoss(loss float64) string        { return fmt.Sprintf("%.6g", loss) }
func formatShape(m, n int) string           { return fmt.Sprintf("%d×%d", m, n) }
func formatNonzeros(count int) string       { return fmt.Sprintf("%.3gM nonzeros", float64(count)/1e6) }

// formatSpeedup returns two cells: the ratio, and the target with whether the ratio reaches it.
func formatSpeedup(ratio, target float64) string {
	return fmt.Sprintf("%s | %g×, %s", formatRatio(ratio), target, formatOutcome(ratio >= target))
}

func formatOutcome(isMet bool) string {
	if isMet {
		return "met"
	}
	return "**missed**"
}
