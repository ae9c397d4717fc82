package outputdir

import (
	"maps"
	"slices"
)

// Probe returns the error that SaveFiles would give for the directory, so that a caller can check before doing the work.
func (t Target) Probe(command string) error {
	return directory{Target: t, command: command, names: []string{runFile}}.probe()
}

// SaveFiles writes a result that is not a model: the given files by name, and a run.json that record builds from their manifest.
// stopReason is the record's stop_reason, or "".
func (t Target) SaveFiles(command, stopReason string, files map[string][]byte, record func(Manifest) any) error {
	d := directory{Target: t, command: command, names: append(slices.Sorted(maps.Keys(files)), runFile), unfinished: isUnfinished(stopReason)}
	contents := map[string]fileWriter{runFile: newJSONWriter(record(d.getManifest()))}
	for name, data := range files {
		contents[name] = newBytesWriter(data, nil)
	}
	return d.write(contents)
}
