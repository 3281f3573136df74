package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// samples are repeated measurements of one thing.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) mean() (mean float64) {
	for _, sample := range s {
		mean += sample / float64(len(s))
	}
	return mean
}

// over compares within each round, so that drift in the machine cancels out.
func (s samples) over(baseline samples) (ratios samples) {
	for round, sample := range s {
		ratios = append(ratios, sample/baseline[round])
	}
	return ratios
}

// spread shows the median, and the lowest and highest in brackets.
func (s samples) spread(decimals int) string {
	return fmt.Sprintf("%.*f (%.*f-%.*f)", decimals, s.median(), decimals, slices.Min(s), decimals, slices.Max(s))
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// printTable aligns rows whose cells are parted by tabs.
func printTable(rows []string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, strings.Join(rows, "\n"))
	_ = table.Flush()
}
