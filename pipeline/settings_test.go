package pipeline

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"betanmf/matio"
	"betanmf/nmf"
)

// Checkpoints and worker processes depend on this for every setting.
func TestEverySettingSurvivesItsTextForm(t *testing.T) {
	texts := map[string]string{
		"beta": "KL", "negatives": "clip", "normalize": "sample-sum=1e4,log1p", "precision": "f64", "betas": "is,0.5", "solvers": "all", "memory": "1G", "gpu-memory": "100M",
		"delimiter": "|", "decimal": ",", "long": "a,b,c", "absent": "zero", "shape": "(3, 4)", "order": "F", "spectrogram": "power", "k": "3",
	}
	for i := range allSettings {
		s := &allSettings[i]
		command := []Command{Fit, Compare, Rank}[slices.IndexFunc([]Command{Fit, Compare, Rank}, func(c Command) bool { return c.uses(s) })]
		text, found := texts[s.key]
		if !found {
			text = "1" // which is also true, one second, and a name
		}
		original, restored := Config{Command: command}, Config{Command: command}
		if err := original.Set(s.key, text); err != nil || original.getField(s).IsZero() {
			t.Fatalf("Set(%q, %q) left %s zero, with the error %v", s.key, text, s.field, err)
		}
		original.explicitKeys = nil // as if the field had been assigned
		for _, value := range original.getValues(s.key) {
			if err := restored.Set(s.key, value); err != nil {
				t.Fatal(err)
			}
		}
		if restored.explicitKeys = nil; !reflect.DeepEqual(restored, original) {
			t.Errorf("%s: got %v from %q, expected %v", s.key, restored.getField(s), original.getValues(s.key), original.getField(s))
		}
	}
}

func TestSetDoesNotChangeACopyOfTheConfig(t *testing.T) {
	original := Config{Fit: nmf.Options{Beta: new(2.0)}, Read: matio.Options{AsZero: append(make([]string, 0, 4), "-"), Table: matio.TableOptions{Long: &matio.LongOptions{Row: "a"}}}}
	changed := original
	if err := errors.Join(changed.Set("beta", "1"), changed.Set("as-zero", "ND"), changed.Set("absent", "zero")); err != nil {
		t.Fatal(err)
	}
	if *original.Fit.Beta != 2 || original.Read.AsZero[:2][1] != "" || original.Read.Table.Long.Absent != "" || changed.Read.Table.Long.Row != "a" {
		t.Errorf("the original became %+v, and the copy %+v", original.Read, changed.Read)
	}
}

func TestInvalidTextIsAnOptionError(t *testing.T) {
	for key, expectedField := range map[string]string{"beta": "Fit.Beta", "memory": "Fit.Memory", "skip": "Read.Table.Skip", "force": "Force"} {
		option, found := errors.AsType[*nmf.OptionError](new(Config).Set(key, "x"))
		if !found || option.Field != expectedField || option.Value != "x" || option.Valid == "" {
			t.Errorf("%s: got %#v", key, option)
		}
	}
	if err := new(Config).Set("weights", ""); !errors.Is(err, nmf.ErrInput) {
		t.Errorf("an empty file name gave %v", err)
	}
	if err := new(Config).Set("betas", "1"); !errors.Is(err, nmf.ErrInput) {
		t.Errorf("a setting of another command gave %v", err)
	}
}
