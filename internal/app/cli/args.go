package cli

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"betanmf/internal/inputerror"
)

// moveFlagsFirst moves a command's flags before its operands, since urfave/cli/v2
// stops reading flags at the first operand.
func moveFlagsFirst(app *cli.App, args []string) ([]string, error) {
	if len(args) == 0 || app.Command(args[0]) == nil {
		return args, nil
	}
	command := app.Command(args[0])
	flags, operands := []string{args[0]}, []string{"--"}
	values := map[cli.Flag]string{}
	for i := 1; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			operands = append(operands, args[i+1:]...)
			break
		}
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			operands = append(operands, arg)
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if slices.Contains(cli.HelpFlag.Names(), name) {
			return []string{args[0], "--help"}, nil
		}
		flag := findFlag(command.Flags, name)
		if flag == nil {
			return nil, newUnknownFlagError(command, arg, name)
		}
		flags = append(flags, arg)
		if flag.TakesValue() && !hasValue {
			if i++; i == len(args) || strings.HasPrefix(args[i], "--") {
				return nil, inputerror.Errorf("%s needs a value; see betanmf %s --help", arg, command.Name)
			}
			flags, value = append(flags, args[i]), args[i]
		} else if !hasValue {
			value = "true"
		}
		_, isList := flag.(*cli.StringSliceFlag)
		if previous, isRepeat := values[flag]; isRepeat && previous != value && !isList {
			return nil, inputerror.Errorf("%s is given twice, as %q and as %q; give it once", formatFlag(getFlagName(flag)), previous, value)
		}
		values[flag] = value
	}
	return append(flags, operands...), nil
}

// formatFlag returns the name of a flag with its dashes.
func formatFlag(name string) string { return "--"[:min(len(name), 2)] + name }

// getValues returns the text of a flag's value, or of each value of a list flag. It returns nil if the flag is not set.
func getValues(c *cli.Context, flag string) []string {
	if !isSet(c, flag) {
		return nil
	}
	if values := c.StringSlice(flag); values != nil {
		return values
	}
	return []string{fmt.Sprint(c.Value(flag))}
}

// findFlag returns the flag with the given name or alias, or nil.
func findFlag(flags []cli.Flag, name string) cli.DocGenerationFlag {
	for _, f := range flags {
		if slices.Contains(f.Names(), name) {
			return f.(cli.DocGenerationFlag)
		}
	}
	return nil
}

func newUnknownFlagError(command *cli.Command, arg, name string) error {
	hint := "see betanmf " + command.Name + " --help"
	if nearest := cli.SuggestFlag(command.Flags, name, true); nearest != "" {
		hint = "the nearest is " + nearest + ", or " + hint
	}
	return inputerror.Errorf("unknown flag %s; %s", arg, hint)
}

// isSet replaces c.IsSet, which matches a regular expression against every flag's names and takes a tenth of a tiny job's time.
func isSet(c *cli.Context, flag string) bool { return slices.Contains(c.LocalFlagNames(), flag) }

// getFlagName replaces f.Names()[0], for the same reason.
func getFlagName(f cli.Flag) string { return reflect.ValueOf(f).Elem().FieldByName("Name").String() }

// getKeyword returns the value of a flag in lower case.
func getKeyword(c *cli.Context, flag string) string { return strings.ToLower(c.String(flag)) }

// getOnlyOperand returns the INPUT of a command.
func getOnlyOperand(c *cli.Context) (string, error) {
	switch c.NArg() {
	case 0:
		return "", inputerror.Errorf("no input was named; the usage is: %s", c.Command.UsageText)
	case 1:
		return c.Args().First(), nil
	}
	return "", inputerror.Errorf("%s takes one input, and was given %d: %q; quote a name that has spaces", c.Command.Name, c.NArg(), c.Args().Slice())
}
