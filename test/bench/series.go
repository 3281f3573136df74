package main

import "fmt"

// series is one workload on one server, over the rounds.
type series struct {
	workload
	server string
	drive  driver

	rates, p50, p99 samples
}

// interleave runs each series once to warm it up, and then once in each round. A
// group is one workload, whose servers take turns to go first.
func interleave(groups [][]*series, rounds int) {
	for _, group := range groups {
		for _, s := range group {
			s.drive()
		}
	}
	for round := range rounds {
		for _, group := range groups {
			for turn := range group {
				s := group[(round+turn)%len(group)]
				measured := s.drive()
				s.rates = append(s.rates, measured.Rate)
				s.p50, s.p99 = append(s.p50, millis(measured.P50)), append(s.p99, millis(measured.P99))
			}
		}
	}
}

// seriesColumns heads what cells returns.
const seriesColumns = "workload\tserver\teach second\tp50 ms\tp99 ms"

func (s *series) cells() string {
	return fmt.Sprintf("%s\t%s\t%s\t%.2f\t%.2f", s.workload, s.server, s.rates.spread(0), s.p50.median(), s.p99.median())
}

func (s *series) ratiosTo(baseline *series) samples { return s.rates.over(baseline.rates) }
