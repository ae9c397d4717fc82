package memory

// Meter checks the free memory while a structure grows in small steps to a size that is not known in advance. The zero Meter is ready
// to use. It is not safe for concurrent use.
type Meter struct{ total, checked int }

// Add records an allocation of the given bytes. It periodically calls Check, with what in the message, for the next allocations.
func (m *Meter) Add(bytes int, what string) error {
	if m.total += bytes; m.total < m.checked+minCheckedBytes/4 {
		return nil
	}
	m.checked = m.total
	return Check(minCheckedBytes, "reading more than "+Format(float64(m.total))+" of "+what, "shorten them, or allow more memory")
}

// AddStrings is Add for the given strings.
func (m *Meter) AddStrings(texts []string, what string) error {
	const headerBytes = 16
	bytes := headerBytes * len(texts)
	for _, text := range texts {
		bytes += len(text)
	}
	return m.Add(bytes, what)
}
