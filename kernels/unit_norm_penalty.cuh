// The penalty coefficients that depend on the norms of the factors' columns.
#pragma once
#include "tile.cuh"

// Norms is the sum of a column's entries, and the sum of their squares.
struct Norms { double sum, squares; };

// computeUnitNormPenalty is the CUDA counterpart of objective.ElasticNet with UnitNormPartner, for column c.
// One factor has the weights givenL1 and givenL2, and its partner is held at unit norm. isPartnerUpdate
// selects the factor that is updated. Each array has one entry for each padded column.
template <class T>
DEVICE void computeUnitNormPenalty(int c, T *l1, T *l2, int columns, const T *givenL1, const T *givenL2, const Norms *ofPenalized, const Norms *ofPartner,
                 int slices, bool isPartnerUpdate, int firstUnitNormColumn, double floor, double cap) {
	if (c >= columns) return;
	Norms penalized = {};
	double partnerSquares = 0;
	for (int i = c; i < slices * columns; i += columns)
		penalized.sum += ofPenalized[i].sum, penalized.squares += ofPenalized[i].squares, partnerSquares += ofPartner[i].squares;
	const double size = c < firstUnitNormColumn ? 1 : sqrt(partnerSquares);
	if (isPartnerUpdate) {
		l1[c] = 0;
		l2[c] = c < firstUnitNormColumn ? 0 : fmin(givenL1[c] * penalized.sum / fmax(size, floor) + givenL2[c] * penalized.squares, cap);
	} else {
		l1[c] = fmin(givenL1[c] * size, cap);
		l2[c] = fmin(givenL2[c] * size * size, cap);
	}
}
