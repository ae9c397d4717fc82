package outputdir

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// inventoryFile identifies a result's files after run.json has been deleted, as workflow
// managers delete a rule's declared outputs before they run it again.
const inventoryFile = stagePrefix + "files.json"

// inventory is the content of inventoryFile.
type inventory struct {
	Command string `json:"command"`
	// Hashes has the hash of each file but run.json, by name.
	Hashes map[string]string `json:"hashes"`
}

// recordHash returns a content that writes the same bytes as write, and adds their hash to the inventory.
func (v *inventory) recordHash(name string, write fileWriter) fileWriter {
	return func(w io.Writer) error {
		hasher := xxh3.New()
		err := write(io.MultiWriter(w, hasher))
		v.Hashes[name] = formatHash(hasher)
		return err
	}
}

// readInventory returns the inventory in dir as a manifest, with only the files
// whose content is unchanged. If there are none, it returns the zero Manifest.
func readInventory(dir string) (m Manifest) {
	var v inventory
	if !readJSONFile(filepath.Join(dir, inventoryFile), &v) {
		return m
	}
	for name, hash := range v.Hashes {
		if name == filepath.Base(name) && hasHash(filepath.Join(dir, name), hash) {
			m.Program, m.Command, m.Files = program, v.Command, append(m.Files, name)
		}
	}
	return m
}

// hasHash reports whether path is a regular file with the given hash.
func hasHash(path, hash string) bool {
	if !isRegularFile(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // only read
	hasher := xxh3.New()
	_, err = io.Copy(hasher, file)
	return err == nil && formatHash(hasher) == hash
}

// readJSONFile decodes the regular file at path into value, and reports whether it could.
func readJSONFile(path string, value any) bool {
	if !isRegularFile(path) {
		return false
	}
	text, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(text, value) == nil
}

func isRegularFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}
