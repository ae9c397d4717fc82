// The CUDA counterpart of backend.Random: entry i of a seeded stream, uniform on (0, scale].
#pragma once
#include "tile.cuh"

DEVICE unsigned long mix(unsigned long z) {
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

DEVICE float uniform(unsigned long seed, unsigned long stream, unsigned long i, double scale) {
	constexpr unsigned long golden = 0x9e3779b97f4a7c15;
	const unsigned long key = mix(mix(seed + golden) + (stream + 1) * golden);
	return ((mix(key + (i + 1) * golden) >> 40) + 1) * 0x1p-24 * scale;
}
