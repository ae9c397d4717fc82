// Package matio reads labelled dense or sparse matrices from the formats in docs/inputs.md, and writes them as text
// tables or NumPy's .npy. A Conversion writes a matrix of any size as a file that can be read in blocks.
//
// Every reader follows these rules:
//   - The format is detected from the content, never from the file name.
//   - An ambiguous file is rejected, and the error names the option that resolves the ambiguity.
//   - An invalid file gives an error that matches ErrInput, never a panic.
//   - Values are not validated: a missing entry is NaN, and a negative one is kept.
//   - The input may be a pipe, and may be compressed. A format that needs random access then uses a temporary file.
//   - The result does not depend on the number of threads.
package matio
