package main

import (
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// emitLosses writes the forms of objective.Divergence, each without its constant
// divisor. An entry with x = s = 0 adds nothing. An entry whose ratio is beyond
// the element type makes the sum NaN or Inf, and never a wrong number.
func (t target) emitLosses() {
	// high is s·(r·B(r) − (r−1)). A ratio of 0, or 0/0, is as good as a tiny one.
	// It gets s twice, since AVX2 has no register to keep it in.
	high := func(x value, s func() value, transform func(r value) value) value {
		r := t.atLeast(t.over(x, s()), t.minNormal())
		return t.times(t.mulAdd(transform(r), r, t.minus(t.constant(1), r)), s())
	}
	// low is B(r) − (r−1), or atZero where x is 0.
	low := func(x cursor, s value, transform func(r value) value) value {
		r := t.over(x.get(), s)
		r = t.choose(r, less, t.minNormal(), t.parameter("least"), r)
		d := t.plus(transform(r), t.minus(t.constant(1), r))
		return t.choose(x.get(), equal, t.constant(0), t.parameter("atZero"), d)
	}
	boxCox := func(r value) value { return t.boxCox(r, t.parameter("a")) }
	power := func(s value) value { return t.pow(t.atLeast(s, t.minNormal()), t.parameter("a")) }
	const lowDoc = `
r := x / s
if r < leastNormal {
	r = least
}
d := %s - (r - 1)
if x == 0 {
	d = atZero
}
`

	for _, form := range []struct {
		name, doc string
		compute   func(x, s cursor) value
	}{
		{"Two", "sum += (x - s) * (x - s)", func(x, s cursor) value {
			d := t.minus(x.get(), s.get())
			return t.times(d, d)
		}},
		{"One", "r := max(x/s, leastNormal)\nsum += s * (r*math.Log(r) - (r - 1))", func(x, s cursor) value {
			return high(x.get(), s.get, t.log)
		}},
		{"High", `
s = max(s, x*least)
r := max(x/s, leastNormal)
sum += math.Pow(s, a) * s * (r*(math.Pow(r, a)-1)/a - (r - 1))`, func(x, s cursor) value {
			raised := func() value { return t.atLeast(s.get(), t.times(x.get(), t.parameter("least"))) }
			d := high(x.get(), raised, boxCox)
			return t.times(d, power(raised()))
		}},
		{"Zero", fmt.Sprintf(lowDoc, "math.Log(r)") + "sum += d", func(x, s cursor) value {
			return low(x, s.get(), t.log)
		}},
		{"Low", fmt.Sprintf(lowDoc, "(math.Pow(r, a)-1)/a") + "if s > 0 || x > 0 {\n\tsum += math.Pow(s, a) * d\n}", func(x, s cursor) value {
			d := low(x, s.get(), boxCox)
			weight, zero := power(s.get()), t.constant(0)
			return t.times(d, t.choose(s.get(), equal, zero, zero, weight))
		}},
	} {
		body := strings.ReplaceAll(strings.TrimSpace(form.doc), "\n", "\n\t")
		t.beginFunction("loss"+form.name, "func(data, model, weights []T, weighted bool, a, least, atZero T) (sum float64)",
			"for i, x := range data {\n\ts, weight := model[i], weights[0]\n\tif weighted {\n\t\tweight = weights[i]\n\t}\n\t"+
				strings.ReplaceAll(body, "sum += ", "sum += weight * ")+"\n}")
		// Without weights, their cursor stays on a grain of equal ones.
		weights, step := cursor{t, base("weights")}, GP64()
		MOVBQZX(argument("weighted"), step)
		IMUL3Q(operand.U32(t.unroll()*t.vectorBytes()), step, step)
		t.emitSum(func(x, s cursor) value {
			d := form.compute(x, s)
			d = t.times(d, weights.get())
			ADDQ(step, weights.address)
			return d
		}, "data", "model")
	}
}
