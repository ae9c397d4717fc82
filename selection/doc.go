// Package selection chooses the β and the rank of a factorization.
//
// Compare fits several βs and recommends one, Rank sweeps over ranks and suggests one, and Race times solvers. docs/choosing.md
// defines their measures. Match and AgainstGroups compare a fit with known components or groups, as docs/checking.md describes.
//
// The rules of the package:
//   - The matrix is validated and preprocessed once, before entries are held out.
//   - No choice depends on the matrix's units, its storage or the number of threads.
//   - Memory grows with the entries that are stored and with the factors, never
//     with the square of the samples.
//   - A measure that is undefined is NaN.
package selection
