// Helpers for the eliminations that track row sums instead of diagonals.
#pragma once
#include "scalar.cuh"

template <class T> constexpr T MinNormal = sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022;

// clampToAddable replaces infinity with a finite value that does not overflow in a sum.
template <class T> DEVICE T clampToAddable(T d) { return fmin(d, T(0.25) / MinNormal<T>); }

// invertPivot is 0 for a pivot of 0, which sets an undetermined unknown to 0.
template <class T> DEVICE T invertPivot(T pivot) { return fabs(pivot) < MinNormal<T> ? 0 : reciprocal(pivot); }
