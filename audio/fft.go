package audio

import (
	"math"
	"math/bits"
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"
)

// realFFT is the interface of fourier.FFT. Sequence inverts Coefficients, up to a factor of the length.
type realFFT interface {
	Coefficients(dst []complex128, seq []float64) []complex128
	Sequence(dst []float64, coeff []complex128) []float64
}

func newFFT(n int) realFFT {
	if n&(n-1) != 0 {
		return fourier.NewFFT(n)
	}
	f := &halfFFT{make([]complex128, n/2), make([]complex128, n/2), fourier.CoefficientsRadix2}
	if bits.TrailingZeros(uint(n/2))%2 == 0 {
		f.transform = fourier.CoefficientsRadix4
	}
	for k := range f.twiddles {
		f.twiddles[k] = cmplx.Rect(1, -math.Pi/2-2*math.Pi*float64(k)/float64(n))
	}
	return f
}

// halfFFT computes the FFT of n real samples, where n is a power of two, as the FFT of the n/2 complex numbers seq[2k] +
// i·seq[2k+1]. That is about three times as fast as gonum's real FFT.
type halfFFT struct {
	pairs     []complex128
	twiddles  []complex128 // −i·exp(−2πik/n)
	transform func([]complex128) []complex128
}

func (f *halfFFT) Coefficients(dst []complex128, seq []float64) []complex128 {
	half := len(f.pairs)
	for i := range half {
		f.pairs[i] = complex(seq[2*i]/2, seq[2*i+1]/2)
	}
	z := f.transform(f.pairs)
	for k, twiddle := range f.twiddles {
		mirror := cmplx.Conj(z[(half-k)&(half-1)])
		dst[k] = z[k] + mirror + twiddle*(z[k]-mirror)
	}
	dst[half] = complex(2*(real(z[0])-imag(z[0])), 0)
	return dst
}

// Sequence computes the inverse transform as the conjugate of the transform of the conjugate.
func (f *halfFFT) Sequence(dst []float64, coeff []complex128) []float64 {
	half := len(f.pairs)
	for k, twiddle := range f.twiddles {
		conjugate, mirror := cmplx.Conj(coeff[k]), coeff[half-k]
		f.pairs[k] = conjugate + mirror + twiddle*(conjugate-mirror)
	}
	for i, z := range f.transform(f.pairs) {
		dst[2*i], dst[2*i+1] = real(z), -imag(z)
	}
	return dst
}
