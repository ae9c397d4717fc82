package core

import (
	"fmt"
	"slices"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/sliceutil"
)

// Item is a named object in a file, such as a variable or a sheet.
type Item struct {
	Name           string
	Shape          []int  // nil if it is unknown
	UnreadableKind string // empty, or why it is not a matrix, as in "a cell array"
	Read           func() (*Result, error)
}

func (it Item) String() string {
	detail := it.UnreadableKind
	if detail == "" && it.Shape != nil {
		detail = strings.ReplaceAll(strings.Trim(fmt.Sprint(it.Shape), "[]"), " ", "×")
	}
	if detail == "" {
		return fmt.Sprintf("%.60q", it.Name)
	}
	return fmt.Sprintf("%.60q (%s)", it.Name, detail)
}

// NewNumericItem returns an item for a numeric array, which is readable if it has two or three dimensions.
func NewNumericItem(name string, shape []int, read func() (*Result, error)) Item {
	it := Item{Name: name, Shape: shape, Read: read}
	if len(shape) != 2 && len(shape) != 3 {
		it.UnreadableKind = fmt.Sprintf("an array of shape %v, not of two dimensions or a cube", shape)
	}
	return it
}

// SelectKey returns Key, or else DefaultKey if an item has that name.
func (o Options) SelectKey(items []Item) string {
	if o.Key == "" && slices.ContainsFunc(items, func(it Item) bool { return it.Name == o.DefaultKey }) {
		return o.DefaultKey
	}
	return o.Key
}

// ChooseItem returns the item that key names or, if key is empty, the only readable one. Vectors and scalars are
// candidates only if there is no matrix. noun names the kind of item in errors.
func ChooseItem(items []Item, key, noun string) (Item, error) {
	if key != "" {
		i := slices.IndexFunc(items, func(it Item) bool { return it.Name == key })
		switch {
		case i < 0:
			return Item{}, inputerror.Errorf("there is no %s %q; give {Key} one of %s", noun, key, FormatItems(items))
		case items[i].UnreadableKind != "":
			return Item{}, inputerror.Errorf("the %s %q is %s; give {Key} a matrix of numbers", noun, key, items[i].UnreadableKind)
		}
		return items[i], nil
	}
	candidates := sliceutil.Filter(items, func(it Item) bool { return it.UnreadableKind == "" })
	if matrices := sliceutil.Filter(candidates, func(it Item) bool { return len(it.Shape) == 0 || slices.Min(it.Shape) > 1 }); len(matrices) > 0 {
		candidates = matrices
	}
	switch len(candidates) {
	case 0:
		return Item{}, inputerror.Errorf("the file has no matrix of numbers; it holds %s", FormatItems(items))
	case 1:
		return candidates[0], nil
	}
	return Item{}, inputerror.Errorf("more than one %s matches; give {Key} one of %s", noun, FormatItems(candidates))
}

// ReadChosen reads the item that ChooseItem returns, and prefixes its description with kind, noun and its name.
func ReadChosen(items []Item, key, kind, noun string) (*Result, error) {
	it, err := ChooseItem(items, key, noun)
	if err != nil {
		return nil, err
	}
	in, err := it.Read()
	if err != nil {
		return nil, fmt.Errorf("%s %.60q: %w", noun, it.Name, err)
	}
	in.Description = fmt.Sprintf("%s %s %.60q, %s", kind, noun, it.Name, in.Description)
	return in, nil
}

func FormatItems(items []Item) string {
	const maxNames = 20
	if len(items) == 0 {
		return "nothing"
	}
	// Those that can be read come first.
	items = slices.SortedStableFunc(slices.Values(items), func(a, b Item) int { return intmath.Bit(a.UnreadableKind != "") - intmath.Bit(b.UnreadableKind != "") })
	names := sliceutil.Map(items[:min(len(items), maxNames)], Item.String)
	if len(items) > maxNames {
		names = append(names, fmt.Sprintf("and %d more", len(items)-maxNames))
	}
	return strings.Join(names, ", ")
}
