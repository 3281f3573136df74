package portable

import (
	"math"
	"sort"
)

// This file estimates sines, cosines and arc sines from a table. An estimate is used only if all
// that lies within its error rounds to one float64, which is then what the full series gives
// too. That holds for over 99% of the arguments in the table's range, at a tenth of the time.

const (
	// The table has an angle for each step up to tableEnd radians, where the cosine is still 0.07.
	stepsARadian = 64
	tableEnd     = 1.5
	// estimateError bounds the relative error of an estimate. The terms that are computed in
	// plain float64 are under 2^-13 of the result, and are good to a few units of 2^-53.
	estimateError = 0x1p-62
)

var sines, cosines = func() (sines, cosines [tableEnd*stepsARadian + 1]wide) {
	for step := range sines {
		sines[step], cosines[step] = sinCos(float64(step) / stepsARadian)
	}
	return sines, cosines
}()

// estimate is a positive number within estimateError of a result, or 0 for none.
type estimate wide

func (e estimate) rounded() (result float64, isSure bool) {
	margin := float64(e.hi * estimateError)
	return e.hi, e.hi > 0 && e.hi+(e.lo+margin) == e.hi && e.hi+(e.lo-margin) == e.hi
}

// nearestStep splits an angle, exactly, into one of the table's and a rest.
func nearestStep(x float64) (step int, rest float64) {
	step = int(math.RoundToEven(x * stepsARadian))
	return step, math.FMA(float64(step), -1.0/stepsARadian, x)
}

func quickSin(x float64) estimate {
	if x >= tiny && x <= tableEnd {
		step, rest := nearestStep(x)
		return turned(sines[step], cosines[step], rest)
	}
	return estimate{}
}

func quickCos(x float64) estimate {
	if x <= tableEnd {
		step, rest := nearestStep(x)
		return turned(cosines[step], sines[step].neg(), rest)
	}
	return estimate{}
}

// turned returns a cos(x) + b sin(x), for an x of up to half a step.
func turned(a, b wide, x float64) estimate {
	square := float64(x * x)
	cosLessOne := float64(square * math.FMA(square, math.FMA(square, -1.0/720, 1.0/24), -1.0/2))
	sinLessX := float64(x * square * math.FMA(square, math.FMA(square, -1.0/5040, 1.0/120), -1.0/6))
	linear := product(b.hi, x)
	large := sum(a.hi, linear.hi)
	small := math.FMA(b.lo, x, a.lo+linear.lo+large.lo)
	return estimate(normal(large.hi, math.FMA(a.hi, cosLessOne, math.FMA(b.hi, sinLessX, small))))
}

func quickAsin(x float64) estimate {
	switch {
	case x >= tiny && x < sines[1].hi:
		return estimate(smallAsin(widen(x)))
	case x >= tiny && x < sines[len(sines)-1].hi:
		step := sort.Search(len(sines), func(step int) bool { return sines[step].hi > x }) - 1
		sineOfRest := cosines[step].mul(widen(x)).sub(sines[step].mul(otherLeg(x)))
		return estimate(smallAsin(sineOfRest).add(widen(float64(float64(step) / stepsARadian))))
	}
	return estimate{}
}

// smallAsin is for the sine of up to one step.
func smallAsin(x wide) wide {
	square := float64(x.hi * x.hi)
	series := math.FMA(square, math.FMA(square, math.FMA(square, math.FMA(square, 63.0/2816, 35.0/1152), 5.0/112), 3.0/40), 1.0/6)
	return normal(x.hi, math.FMA(float64(x.hi*square), series, x.lo))
}
