package sample

import "math"

func Sum(a, b, c float64) float64        { return a*b + c } // fused
func Difference(a, b, c float64) float64 { return a*b - c } // fused
func Single(a, b, c float32) float32     { return c - a*b } // fused

func Apart(a, b, c float64) float64 {
	product := a * b
	return product + c // fused
}

func Rounded(a, b, c float64) float64 { return float64(a*b) + c }
func Meant(a, b, c float64) float64   { return math.FMA(a, b, c) }
