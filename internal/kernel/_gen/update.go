package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// emitUpdates writes backend.Step.Update: for γ = 1, for any γ, and for the equalizing step at each β.
func (t target) emitUpdates() {
	power := func(q value) value { return t.pow(t.atLeast(q, t.minNormal()), t.parameter("gamma")) }
	mix := func(mm, equalizing value) value { return t.mulAdd(t.minus(equalizing, mm), t.parameter("share"), mm) }
	line := func(q value, slope, offset float64) value { return t.mulAdd(q, t.constant(slope), t.constant(offset)) }
	positive := func(v value) value { return t.atLeast(v, t.constant(0)) }
	square := func(v value) value { return t.times(v, v) }
	for _, form := range []struct {
		name, doc string
		step      func(q value) value
	}{
		{"One", "q", func(q value) value { return q }},
		{"Any", "math.Pow(q, gamma)", power},
		{"EqualizingZero", "(share*q + (1-share)*math.Sqrt(q))", func(q value) value { return mix(t.root(q), q) }},
		{"EqualizingHalf", "(share*square(math.Sqrt(8*q+1)-1)/4 + (1-share)*math.Pow(q, gamma))", func(q value) value {
			mm := power(q)
			return mix(mm, square(t.over(q, line(t.root(line(q, 8, 1)), 0.25, 0.25))))
		}},
		{"EqualizingThreeHalves", "(share*square(max(math.Sqrt(max(12*q-3, 0))-1, 0))/4 + (1-share)*q)", func(q value) value {
			return mix(q, square(positive(line(t.root(positive(line(q, 12, -3))), 0.5, -0.5))))
		}},
		{"EqualizingTwo", "(share*max(2*q-1, 0) + (1-share)*q)", func(q value) value { return mix(q, positive(line(q, 2, -1))) }},
	} {
		t.beginFunction("update"+form.name, "func(u, num, den []T, gamma, share, floor, limit T)", fmt.Sprintf(`
for i := range u {
	q := min(num[i]/den[i], limit)
	if u[i] == 0 || num[i] == 0 {
		u[i] = 0
	} else {
		u[i] = max(u[i]*%s, floor)
	}
}`, form.doc))
		t.emitElementwiseLoop(func(s ...cursor) {
			step := form.step(t.atMost(t.over(s[1].get(), s[2].get()), t.parameter("limit")))
			u, zero := s[0].get(), t.constant(0)
			updated := t.atLeast(t.times(u, step), t.parameter("floor"))
			s[0].set(t.choose(s[1].get(), equal, zero, zero, t.choose(u, equal, zero, zero, updated)))
		}, "u", "num", "den")
		finish()
	}
}

func (t target) emitPenalize() {
	t.beginFunction("penalize", "func(gradient, u []T, l1, l2 T)", `
for i := range gradient {
	gradient[i] += l1 + l2*u[i]
}`)
	t.emitElementwiseLoop(func(s ...cursor) {
		s[0].set(t.plus(s[0].get(), t.mulAdd(s[1].get(), t.parameter("l2"), t.parameter("l1"))))
	}, "gradient", "u")
	finish()
}

// emitExtrapolations writes backend.Rule.Extrapolate for each kind. Each variant gives an entry that is decreasing.
func (t target) emitExtrapolations() {
	for _, form := range []struct {
		name, doc string
		falling   func(u, previous, v value) value
	}{
		{"Rising", "v = now", func(u, _, _ value) value { return u }},
		{"Bounded", "if v = max(now/(1+momentum*(1-now/previous[i])), floor); now == 0 {\n\t\t\tv = 0\n\t\t}", func(u, previous, _ value) value {
			one := t.constant(1)
			v := t.over(u, t.mulAdd(t.minus(one, t.over(u, previous)), t.parameter("momentum"), one))
			zero := t.constant(0)
			return t.choose(u, equal, zero, zero, t.atLeast(v, t.parameter("floor")))
		}},
		{"Projected", "if v < floor {\n\t\t\tv = 0\n\t\t}", func(_, _, v value) value {
			return t.choose(v, less, t.parameter("floor"), t.constant(0), v)
		}},
	} {
		t.beginFunction("extrapolate"+form.name, "func(u, previous []T, momentum, floor T)", fmt.Sprintf(`
for i, now := range u {
	v := now + momentum*(now-previous[i])
	if now < previous[i] {
		%s
	}
	u[i], previous[i] = v, now
}`, form.doc))
		t.emitElementwiseLoop(func(s ...cursor) {
			u, previous := s[0].get(), s[1].get()
			v := t.mulAdd(t.minus(u, previous), t.parameter("momentum"), u)
			s[0].set(t.choose(u, less, previous, form.falling(u, previous, v), v))
			s[1].set(u)
		}, "u", "previous")
		finish()
	}
}

// emitHALSColumn writes one step of HALS, for one grain.
func (t target) emitHALSColumn() {
	const grainBytes = 256
	t.beginFunction("settle", "func(u, product, num, changes, coupling []T, step, floor T)", `
for i := range u {
	gradient := product[i] - num[i]
	for j, g := range coupling {
		gradient += g * changes[j*len(u)+i]
	}
	next := u[i] - step*gradient
	if num[i] == 0 || !(next >= floor) {
		next = 0
	}
	u[i], product[i] = next, next-u[i]
}`)
	t.emitElementwiseLoop(func(s ...cursor) {
		gradient := t.minus(s[1].get(), s[2].get())
		change, coupling, left := cursor{t, duplicate(s[3].address)}, base("coupling"), Load(Param("coupling").Len(), GP64())
		TESTQ(left, left)
		JZ(operand.LabelRef("coupled"))
		repeat("couple", left, 1, func() {
			g := t.broadcast(at(coupling, 0))
			for i, v := range change.get() {
				byPrecision(t, VFMADD231PS, VFMADD231PD)(v, g[0], gradient[i])
			}
			ADDQ(operand.U32(grainBytes), change.address)
			ADDQ(operand.U8(t.size), coupling)
		})
		Label("coupled")
		u, zero := s[0].get(), t.constant(0)
		next := t.negMulAdd(gradient, t.parameter("step"), u)
		next = t.choose(s[2].get(), equal, zero, zero, t.choose(next, notLess, t.parameter("floor"), next, zero))
		s[0].set(next)
		s[1].set(t.minus(next, u))
	}, "u", "product", "num", "changes")
	finish()
}
