package pipeline

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/matrix"
)

// setting is a field of Config that has a text form. Checkpoints and run.json store the text, and a resumed run or a worker process
// parses it. The command line has a flag for each key.
type setting struct {
	key      string
	field    string // the path from Config
	class    settingClass
	commands commandSet
	codec    *codec // nil for the default of the field's type
}

// settingClass says how a setting is recorded and resumed.
type settingClass int

const (
	defining   settingClass = iota // a resumed run may not change it
	adjustable                     // a resumed run may change it
	reading                        // it is recorded with the input
	auxiliary                      // it names files, which are recorded with their hashes
	local                          // it is not recorded
)

var allCommands = []Command{Fit, Transform, Compare, Rank}

// commandSet has a bit for each of allCommands.
type commandSet int

const (
	inFit commandSet = 1 << iota
	inTransform
	inCompare
	inRank
	inFitting = inFit | inCompare | inRank
	inAll     = inFitting | inTransform
)

var allSettings = []setting{
	{"k", "K", defining, inFit | inCompare, nil},
	{"k", "Ranks", defining, inRank, ranksCodec},
	{"alpha-h", "Fit.AlphaH", defining, inFitting, nil},
	{"alpha-w", "Fit.AlphaW", defining, inFitting, nil},
	{"beta", "Fit.Beta", defining, inFitting, betaCodec},
	{"init", "Fit.Init", defining, inFitting, nil},
	{"l1-ratio", "Fit.L1Ratio", defining, inFitting, nil},
	{"negatives", "Fit.ClipNegatives", defining, inAll, newChoiceCodec(map[string]bool{"refuse": false, "clip": true})},
	{"normalize", "Fit.Prepare.Normalize", defining, inFitting, stepsCodec},
	{"precision", "Fit.Precision", defining, inFitting, newChoiceCodec(map[string]matrix.Precision{"f32": matrix.F32, "f64": matrix.F64})},
	{"restarts", "Fit.Restarts", defining, inFitting, nonzeroCodec},
	{"samples", "Fit.Samples", defining, inFitting, nil},
	{"seed", "Fit.Seed", defining, inFitting, nil},
	{"smooth-h", "Fit.SmoothH.Lambda", defining, inFit, nil},
	{"smooth-w", "Fit.SmoothW.Lambda", defining, inFit, nil},
	{"solver", "Fit.Solver", defining, inFitting, nil},
	{"sum-to-one", "Fit.SumToOne", defining, inFit | inCompare, nil},
	{"top-variable", "Fit.Prepare.TopVariable", defining, inFitting, nil},
	{"transpose", "Fit.Prepare.Transpose", defining, inAll, nil},
	{"zeros", "Fit.Zeros", defining, inAll, nil},

	{"align", "Fit.Align", adjustable, inAll, nil},
	{"betas", "Betas", adjustable, inCompare, betasCodec},
	{"checkpoint", "CheckpointInterval", adjustable, inFitting, durationCodec},
	{"device", "Fit.Device", adjustable, inAll, nil},
	{"fix-preprocessed", "FixPreprocessed", adjustable, inFit, nil},
	{"format", "Format", adjustable, inAll, nil},
	{"gpu-memory", "Fit.GPUMemory", adjustable, inAll, sizeCodec},
	{"image", "Image", adjustable, inFitting, nil},
	{"impute", "Impute", adjustable, inFit | inTransform, nil},
	{"max-iter", "Fit.MaxIter", adjustable, inAll, nonzeroCodec},
	{"memory", "Fit.Memory", adjustable, inAll, sizeCodec},
	{"separate", "Separate", adjustable, inFit, nil},
	{"solvers", "Solvers", adjustable, inCompare, solversCodec},
	{"storage", "Fit.Storage", adjustable, inAll, nil},
	{"threads", "Fit.Threads", adjustable, inAll, nil},
	{"time-limit", "Fit.TimeLimit", adjustable, inFit | inTransform, durationCodec},
	{"tol", "Fit.Tol", adjustable, inAll, nil},

	{"key", "Read.Key", reading, inAll, nil},
	{"complex", "Read.Complex", reading, inAll, nil},
	{"header", "Read.Table.Header", reading, inAll, newHeaderCodec(true)},
	{"no-header", "Read.Table.Header", reading, inAll, newHeaderCodec(false)},
	{"labels", "Read.Table.Labels", reading, inAll, nil},
	{"delimiter", "Read.Table.Delimiter", reading, inAll, newCharacterCodec(map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', `\t`: '\t', "space": ' '})},
	{"decimal", "Read.Table.Decimal", reading, inAll, newCharacterCodec(map[string]byte{"point": '.', "comma": ','})},
	{"skip", "Read.Table.Skip", reading, inAll, nil},
	{"drop", "Read.Table.Drop", reading, inAll, nil},
	{"drop-row", "Read.Table.DropRows", reading, inAll, nil},
	{"as-missing", "Read.AsMissing", reading, inAll, nil},
	{"as-zero", "Read.AsZero", reading, inAll, nil},
	{"band-axis", "Read.BandAxis", reading, inAll, nil},
	{"short-header", "Read.Table.ShortHeader", reading, inAll, nil},
	{"keep-all", "Read.Table.KeepAll", reading, inAll, nil},
	{"long", "Read.Table.Long", reading, inAll, longCodec},
	{"absent", "Read.Table.Long", reading, inAll, absentCodec},
	{"shape", "Read.Raw", reading, inAll, shapeCodec},
	{"dtype", "Read.Raw.Dtype", reading, inAll, nil},
	{"order", "Read.Raw.ColumnMajor", reading, inAll, newChoiceCodec(map[string]bool{"c": false, "f": true})},
	{"spectrogram", "Read.Audio.Power", reading, inAll, newChoiceCodec(map[string]bool{"magnitude": false, "power": true})},
	{"window", "Read.Audio.Window", reading, inAll, nonzeroCodec},
	{"hop", "Read.Audio.Hop", reading, inAll, nonzeroCodec},

	{"row-labels", "RowLabels", auxiliary, inAll, nil},
	{"column-labels", "ColLabels", auxiliary, inAll, nil},
	{"fix-h", "FixH", auxiliary, inFit, nil},
	{"fix-w", "FixW", auxiliary, inFit, nil},
	{"graph-h", "GraphH", auxiliary, inFit, nil},
	{"graph-w", "GraphW", auxiliary, inFit, nil},
	{"init-h", "InitH", auxiliary, inFit | inCompare, nil},
	{"init-w", "InitW", auxiliary, inFit | inCompare, nil},
	{"weights", "Weights", auxiliary, inAll, nil},

	{"force", "Force", local, inAll, nil},
	{"output", "Output", local, inAll, nil},
	{"resume", "Resume", local, inFitting, nil},
}

// Accepts reports whether the command has a setting with this key. See [Config.Set].
func (c Command) Accepts(key string) bool { return c.findSetting(key) != nil }

func (c Command) uses(s *setting) bool {
	index := slices.Index(allCommands, cmp.Or(c, Fit))
	return index >= 0 && s.commands&(1<<index) != 0
}

// findSetting returns nil if the command has no such setting.
func (c Command) findSetting(key string) *setting {
	for i := range allSettings {
		if s := &allSettings[i]; s.key == key && c.uses(s) {
			return s
		}
	}
	return nil
}

// listKeys returns the keys of the command's settings of the given classes.
func (c Command) listKeys(classes ...settingClass) (keys []string) {
	for i := range allSettings {
		if s := &allSettings[i]; slices.Contains(classes, s.class) && c.uses(s) {
			keys = append(keys, s.key)
		}
	}
	return keys
}

func (c *Config) getField(s *setting) reflect.Value {
	value := reflect.ValueOf(c).Elem()
	for name := range strings.SplitSeq(s.field, ".") {
		value = value.FieldByName(name)
	}
	return value
}

// Set parses text into the field that the command line's flag of that name sets, as in Set("beta", "kl").
// A list, such as "drop", gains an element. Assign Command first.
//
// The value is explicit even if it is zero. So Set("impute", "false") overrides a resumed run, and
// Set("transpose", "false") overrides the fit that Transform applies.
func (c *Config) Set(key, text string) error {
	s := c.Command.findSetting(key)
	if s == nil {
		return inputerror.Errorf("the command %s has no setting %q", cmp.Or(c.Command, Fit), key)
	}
	if text == "" && s.class == auxiliary { // which would mean no file
		return inputerror.NewValueError(s.field, text, "the name of a file")
	}
	c.explicitKeys = append(slices.Clip(c.explicitKeys), key) // copies of c may share the array
	err := cmp.Or(s.codec, defaultCodec).parse(c.getField(s), text)
	if valid, isSyntaxError := errors.AsType[syntaxError](err); isSyntaxError {
		return inputerror.NewValueError(s.field, text, string(valid))
	} else if errors.Is(err, errZero) {
		return inputerror.NewRangeError(s.field, 0, "at least 1")
	}
	return err
}

// getValues returns the canonical text of a setting, or of each element of a list. It returns nil
// if the setting is zero and not explicit.
func (c *Config) getValues(key string) []string {
	s := c.Command.findSetting(key)
	if s == nil || c.getField(s).IsZero() && !slices.Contains(c.explicitKeys, key) {
		return nil
	}
	return cmp.Or(s.codec, defaultCodec).format(c.getField(s))
}

func (c *Config) isSet(key string) bool { return len(c.getValues(key)) > 0 }

func (c *Config) getText(key string) string { return strings.Join(c.getValues(key), ",") }

// canonicalize returns the canonical text of a setting's value. It returns invalid text unchanged.
func (c *Config) canonicalize(key, text string) string {
	if scratch := (Config{Command: c.Command}); scratch.Set(key, text) == nil {
		return scratch.getText(key)
	}
	return text
}

// setDefaults sets each setting in texts that is not set yet.
func (c *Config) setDefaults(texts map[string]string) (err error) {
	for key, text := range texts {
		if !c.isSet(key) {
			err = errors.Join(err, c.Set(key, text))
		}
	}
	return err
}

// formatName returns the name of a setting for use in a message.
func (c *Config) formatName(key string) string {
	return optionname.Format(c.Command.findSetting(key).field)
}

// checkFields rejects an unknown command, a field that the command does not use, a value that could not be
// restored from a checkpoint, and a matrix that is given both in Fit and as a file.
func (c *Config) checkFields() error {
	if err := inputerror.CheckOneOf("Command", c.Command, allCommands...); err != nil {
		return err
	}
	if (c.Model != "") != (c.Command == Transform) {
		return inputerror.Errorf("the command is %s, and Model is %q; transform needs a Model, and no other command takes one", c.Command, c.Model)
	}
	matrices := getMatrixFields(&c.Fit)
	for i := range allSettings {
		switch s := &allSettings[i]; {
		case c.getField(s).IsZero():
		case !c.Command.uses(s):
			return inputerror.Errorf("%s does not apply to the command %s; leave it out", optionname.Format(s.field), c.Command)
		case matrices[s.key] != nil && *matrices[s.key] != nil:
			return inputerror.Errorf("%s names a file, and Fit has that matrix too; give one", optionname.Format(s.field))
		}
	}
	return (&Config{Command: c.Command}).setDefaults(c.getTexts(defining, adjustable))
}

// getTexts returns the text of each setting of the given classes that is set, by key.
func (c *Config) getTexts(classes ...settingClass) map[string]string {
	texts := map[string]string{}
	for _, key := range c.Command.listKeys(classes...) {
		if c.isSet(key) {
			texts[key] = c.getText(key)
		}
	}
	return texts
}

// listReaderFlags returns the reading settings as Source.Flags records them, as in "--labels=1" and "--header".
func (c *Config) listReaderFlags() []string {
	flags := []string{}
	for _, key := range c.Command.listKeys(reading) {
		for _, text := range c.getValues(key) {
			flag := "--" + key + "=" + text
			if t := c.getField(c.Command.findSetting(key)).Type(); t == reflect.TypeFor[bool]() || t == reflect.TypeFor[*bool]() {
				flag = strings.TrimSuffix(flag, "=true")
			}
			flags = append(flags, flag)
		}
	}
	return flags
}

func splitReaderFlag(flag string) (key, text string) {
	key, text, hasText := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
	if !hasText {
		text = "true"
	}
	return key, text
}

// describeReaderFlags formats recorded flags for a message.
func describeReaderFlags(flags []string) string {
	var words []string
	for _, flag := range flags {
		switch key, text := splitReaderFlag(flag); {
		case key == "no-header":
			words = append(words, optionname.Expand("{Read.Table.Header=false}"))
		case key == "absent":
			words = append(words, optionname.FormatValue("Read.Table.Long.Absent", text))
		case Fit.Accepts(key):
			words = append(words, optionname.FormatValue(Fit.findSetting(key).field, text))
		}
	}
	return cmp.Or(strings.Join(words, " "), "none")
}

// setReaderFlags is the inverse of listReaderFlags, for the keys that isIncluded accepts.
func (c *Config) setReaderFlags(flags []string, isIncluded func(key, text string) bool) (err error) {
	for _, flag := range flags {
		if key, text := splitReaderFlag(flag); isIncluded(key, text) {
			err = errors.Join(err, c.Set(key, text))
		}
	}
	return err
}

// parseReaderFlags returns a Config with only the reading settings of a record.
func parseReaderFlags(flags []string) (c Config, err error) {
	err = c.setReaderFlags(flags, func(string, string) bool { return true })
	return c, err
}
