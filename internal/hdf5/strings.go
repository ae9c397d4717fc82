package hdf5

import (
	"bytes"
	"cmp"
	"slices"
	"unsafe"

	"betanmf/internal/memory"
)

// Texts returns the strings of a dataset or, if it has records, those of the given
// field. It returns nil if there are none.
func (o *Object) Texts(field string) (texts []string, err error) {
	if o == nil || o.Group {
		return nil, nil
	}
	runOnLibraryThread(func() {
		element, as := o.stored, o.stored
		if c.H5Tget_class(as) == classCompound {
			index := c.H5Tget_member_index(as, field)
			if index < 0 {
				return
			}
			element = o.file.track(c.H5Tget_member_type(as, uint32(index)))
			as = o.file.track(c.H5Tcreate(classCompound, c.H5Tget_size(element)))
			c.H5Tinsert(as, field, 0, element)
		}
		if _, err = o.inspectStorage(); err == nil {
			texts, err = o.readTextsInBatches(element, as)
		}
	})
	return texts, err
}

// readTextsInBatches reads a list of strings. Their lengths are not known in advance, so the
// batches start small, and memory is checked after each.
func (o *Object) readTextsInBatches(element, as id) (texts []string, err error) {
	const maxBatchBytes = 4 << 20
	if len(o.Shape) != 1 || c.H5Tget_class(element) != classString {
		return nil, nil
	}
	if err := memory.Check(o.Entries()*float64(16+c.H5Tget_size(element)), "the text of "+o.Path, "check the file"); err != nil {
		return nil, err
	}
	var meter memory.Meter
	for batchLength := 256; len(texts) < o.Shape[0]; {
		start, count := uint64(len(texts)), uint64(min(batchLength, o.Shape[0]-len(texts)))
		batch, err := o.readTexts(int(count), element, as, func(as id, into unsafe.Pointer) int32 {
			return o.readHyperslab(as, []uint64{start}, []uint64{count}, into)
		})
		if err := cmp.Or(err, meter.AddStrings(batch, "labels")); err != nil {
			return nil, err
		}
		texts = append(texts, batch...)
		batchLength = max(min(4*batchLength, maxBatchBytes/(16+len(slices.MaxFunc(batch, func(a, b string) int { return len(a) - len(b) })))), 1)
	}
	return texts, nil
}

// readTexts calls read for count strings of the type element. as is element, or a compound type that contains only it.
func (o *Object) readTexts(count int, element, as id, read func(as id, into unsafe.Pointer) int32) ([]string, error) {
	if c.H5Tget_class(element) != classString || count == 0 {
		return nil, nil
	}
	size := int(c.H5Tget_size(element))
	if err := memory.Check(float64(count)*float64(16+2*size), "the text of "+o.Path, "check the file"); err != nil {
		return nil, err
	}
	texts := make([]string, count)
	words := make([]uint64, len(texts)*size/8+1)
	if read(as, unsafe.Pointer(&words[0])) < 0 {
		return nil, o.newCorruptError()
	}
	if c.H5Tis_variable_str(element) <= 0 {
		fixed := unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), len(texts)*size)
		for i := range texts {
			text, _, _ := bytes.Cut(fixed[i*size:][:size], []byte{0})
			texts[i] = string(text)
		}
		return texts, nil
	}
	for i, start := range unsafe.Slice((*unsafe.Pointer)(unsafe.Pointer(&words[0])), len(texts)) {
		n := 0
		for start != nil && *(*byte)(unsafe.Add(start, n)) != 0 {
			n++
		}
		texts[i] = string(unsafe.Slice((*byte)(start), n))
		c.H5free_memory(start)
	}
	return texts, nil
}
