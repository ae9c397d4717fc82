package kernel

import (
	"math"

	"betanmf/internal/backend"
	"betanmf/internal/objective"
	"betanmf/matrix"
)

const portableLanes = 4

func portable[T matrix.Float]() Set[T] {
	return Set[T]{
		Lanes: portableLanes, Multiply: multiply[T], Load32: load[T, float32], Load64: load[T, float64],
		Transpose: transpose[T], Add: add[T], Scale: scale[T], Dot: dot[T], WideDot: wideDot[T], Terms: terms[T], Update: update[T], Loss: loss[T],
		MaskMissing: hide[T], ApplyWeights: weigh[T], Penalize: penalize[T], Extrapolate: extrapolate[T], UpdateHALSColumn: settle[T],
		SpMM: spmm[T], SDDMM: sddmm[T],
	}
}

// multiply works on tiles of 4×4, whose 16 sums keep four FMA units busy and fit
// in the registers of arm64. The rows that are left over go one at a time.
func multiply[T matrix.Float](c []T, cRow int, a []T, aRow, aStep int, b []T, bRow, rows, depth, cols int, add bool, _ uintptr, _, _ int) {
	for j := 0; j < cols; j += portableLanes {
		i := 0
		for ; i+4 <= rows; i += 4 {
			multiplyTile(c[i*cRow+j:], cRow, a[i*aRow:], aRow, aStep, b[j:], bRow, depth, add)
		}
		for ; i < rows; i++ {
			var sum quad[T]
			for d := range depth {
				sum = sum.plus(a[i*aRow+d*aStep], quadAt(b[d*bRow+j:]))
			}
			sum.store(c[i*cRow+j:], add)
		}
	}
}

func multiplyTile[T matrix.Float](c []T, cRow int, a []T, aRow, aStep int, b []T, bRow, depth int, add bool) {
	var s0, s1, s2, s3 quad[T]
	a3 := a[3*aRow:]
	a0, a1, a2 := a[:len(a3)], a[aRow:][:len(a3)], a[2*aRow:][:len(a3)] // one bounds check serves all four
	for i, j := 0, 0; depth > 0; i, j, depth = i+aStep, j+bRow, depth-1 {
		row := quadAt(b[j : j+portableLanes])
		s0, s1, s2, s3 = s0.plus(a0[i], row), s1.plus(a1[i], row), s2.plus(a2[i], row), s3.plus(a3[i], row)
	}
	s0.store(c, add)
	s1.store(c[cRow:], add)
	s2.store(c[2*cRow:], add)
	s3.store(c[3*cRow:], add)
}

// quad is the portable vector. The compiler keeps a struct in registers, and an array in memory.
type quad[T matrix.Float] struct{ a, b, c, d T }

func quadAt[T matrix.Float](s []T) quad[T] { return quad[T]{s[0], s[1], s[2], s[3]} }

// plus returns q + x·v.
func (q quad[T]) plus(x T, v quad[T]) quad[T] {
	return quad[T]{q.a + x*v.a, q.b + x*v.b, q.c + x*v.c, q.d + x*v.d}
}

func (q quad[T]) store(s []T, add bool) {
	if add {
		q = q.plus(1, quadAt(s))
	}
	s[0], s[1], s[2], s[3] = q.a, q.b, q.c, q.d
}

func load[T, S matrix.Float](dst []T, width int, src []S, srcRow, rows, cols int, scale float64, _ uintptr) {
	for i := range rows {
		row := dst[i*width:][:width]
		for j, x := range src[i*srcRow:][:cols] {
			row[j] = T(float64(x) * scale)
		}
		clear(row[cols:])
	}
}

func transpose[T matrix.Float](dst []T, dstRow int, src []T, srcRow, rows, cols int, _ uintptr) {
	for i := range rows {
		for j, x := range src[i*srcRow:][:cols] {
			dst[j*dstRow+i] = x
		}
	}
}

func add[T matrix.Float](dst, src []T) {
	for i, x := range src[:len(dst)] {
		dst[i] += x
	}
}

func scale[T matrix.Float](dst []T, factor T) {
	for i := range dst {
		dst[i] *= factor
	}
}

func wideDot[T matrix.Float](a []T, x []float64) float64 {
	var s0, s1, s2, s3 float64
	x = x[:len(a)]
	i := 0
	for ; i < len(a)-3; i += 4 {
		s0 += float64(a[i]) * x[i]
		s1 += float64(a[i+1]) * x[i+1]
		s2 += float64(a[i+2]) * x[i+2]
		s3 += float64(a[i+3]) * x[i+3]
	}
	for ; uint(i) < uint(len(a)); i++ {
		s0 += float64(a[i]) * x[i]
	}
	return s0 + s1 + (s2 + s3)
}

func dot[T matrix.Float](a, b []T) (sum float64) {
	for i := 0; i < len(a); i += portableLanes {
		u, v := (*[portableLanes]T)(a[i:]), (*[portableLanes]T)(b[i:])
		sum += float64((u[0]*v[0] + u[1]*v[1]) + (u[2]*v[2] + u[3]*v[3]))
	}
	return sum
}

func terms[T matrix.Float](rule backend.Rule) func(p, q []T) {
	return func(p, q []T) { computeTerms(p, q[:len(p)], rule.Beta-1, T(rule.ModelFloor), T(rule.TermCap)) }
}

// computeTerms is Rule.Terms without math.Pow, which would take most of the time.
func computeTerms[T matrix.Float](p, q []T, a float64, floor, limit T) {
	for i, s := range q {
		if s < floor {
			s = floor
		}
		p[i], q[i] = p[i]/s, s
	}
	raiseToPower(q, a)
	for i, power := range q {
		power = atMost(power, limit)
		p[i], q[i] = atMost(p[i]*power, limit), power
	}
}

// raiseToPower replaces each s by s^a.
func raiseToPower[T matrix.Float](s []T, a float64) {
	each := func(power func(s float64) float64) {
		for i := range s {
			s[i] = T(power(float64(s[i])))
		}
	}
	switch a {
	case 0:
		each(func(float64) float64 { return 1 })
	case -1:
		each(func(s float64) float64 { return 1 / s })
	case -0.5:
		each(func(s float64) float64 { return 1 / math.Sqrt(s) })
	case 0.5:
		each(math.Sqrt)
	case 2:
		each(func(s float64) float64 { return s * s })
	default:
		each(func(s float64) float64 { return math.Exp(a * math.Log(s)) })
	}
}

// atMost is min without its care for signed zeros. It gives the limit for a NaN.
func atMost[T matrix.Float](x, limit T) T {
	if x < limit {
		return x
	}
	return limit
}

func hide[T matrix.Float](x, other []T) {
	for i, v := range x {
		if math.IsNaN(float64(v)) {
			x[i], other[i] = 0, 0
		}
	}
}

func weigh[T matrix.Float](dst, weights []T) {
	for i, weight := range weights[:len(dst)] {
		dst[i] *= weight
	}
}

func update[T matrix.Float](step backend.Step) func(u, num, den []T) {
	return func(u, num, den []T) {
		for i := range u {
			u[i] = T(step.Update(float64(u[i]), float64(num[i]), float64(den[i])))
		}
	}
}

func penalize[T matrix.Float](gradient, u []T, l1, l2 T) {
	for i, v := range u[:len(gradient)] {
		gradient[i] += l1 + l2*v
	}
}

func extrapolate[T matrix.Float](rule backend.Rule) func(u, previous []T, momentum T) {
	return func(u, previous []T, momentum T) {
		for i, now := range u {
			u[i], previous[i] = T(rule.Extrapolate(float64(now), float64(previous[i]), float64(momentum))), now
		}
	}
}

func settle[T matrix.Float](u, product, num, changes, coupling []T, step, floor T) {
	for i, now := range u {
		gradient := product[i] - num[i]
		for j, g := range coupling {
			gradient += g * changes[j*len(u)+i]
		}
		next := now - step*gradient
		if stays := num[i] != 0 && next >= floor; !stays {
			next = 0
		}
		u[i], product[i] = next, next-now
	}
}

func loss[T matrix.Float](beta float64) func(x, s, weights []T) float64 {
	return func(x, s, weights []T) (sum float64) {
		for i := range x {
			if x[i] == 0 && s[i] == 0 {
				continue
			}
			d := objective.Divergence(beta, float64(x[i]), float64(s[i]))
			if weights != nil {
				d *= float64(weights[i])
			}
			sum += d
		}
		return sum
	}
}
