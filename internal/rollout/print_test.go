package rollout_test

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// printer words any value by its Go field names, and leaves out what is zero. Name alone is true, and -Name was cleared.
// Times read @1m0s, from the start of the story. Digests read #1, #2..., and a long text is cut short once it has been printed.
type printer struct {
	quiet          bool
	lines          []string
	digests, texts []string
}

// unprinted are the fields that repeat the script or another field, or that change with every tick.
var unprinted = strings.Fields(`
	Rollout.Name Rollout.StackID Rollout.Launch Rollout.Options Rollout.UpdatedAt Rollout.Reasons Watch.ObservedAt Watch.Versions
	Query.Group Query.StackID Query.Known Query.LossesSince Query.LaunchesSince Query.MayHaveLost Event.StackID Event.Group Event.Name
	Gate.Metric GateCall.Metrics`)

func printed(parent reflect.Type, field reflect.StructField) bool {
	return field.IsExported() && !slices.Contains(unprinted, parent.Name()+"."+field.Name)
}

const (
	lineWidth    = 130
	longText     = 48
	continuation = "     "
)

func (p *printer) print(label string, words []string) {
	if p.quiet || len(words) == 0 {
		return
	}
	line := "  " + label + ":"
	for _, word := range words {
		pieces := []string{word}
		if len(word) > lineWidth-len(continuation) {
			pieces = strings.Split(word, " ")
		}
		for _, piece := range pieces {
			if len(line)+len(piece) >= lineWidth {
				p.lines, line = append(p.lines, line), continuation
			}
			line += " " + piece
		}
	}
	p.lines = append(p.lines, line)
}

// printChanges gives each struct that changed a line of its own.
func (p *printer) printChanges(label string, before, after any) {
	type part struct {
		name    string
		was, is any
	}
	var words []string
	var parts []part
	old, parent := reflect.ValueOf(before), reflect.TypeOf(after)
	for field, is := range reflect.ValueOf(after).Fields() {
		switch was := old.FieldByIndex(field.Index); {
		case !printed(parent, field) || reflect.DeepEqual(was.Interface(), is.Interface()):
		case is.IsZero():
			words = append(words, "-"+field.Name)
		case isLarge(reflect.Indirect(is).Type()):
			if was.IsZero() {
				was = reflect.New(reflect.Indirect(is).Type())
			}
			parts = append(parts, part{field.Name, reflect.Indirect(was).Interface(), reflect.Indirect(is).Interface()})
		default:
			words = append(words, p.field(field.Name, is))
		}
	}
	p.print(label, words)
	for _, part := range parts {
		p.printChanges(part.name, part.was, part.is)
	}
}

func isLarge(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 3 && t != reflect.TypeFor[spec.Preferences]()
}

func (p *printer) fields(value any) (words []string) {
	for field, v := range reflect.ValueOf(value).Fields() {
		if printed(reflect.TypeOf(value), field) && !v.IsZero() {
			words = append(words, p.field(field.Name, v))
		}
	}
	return words
}

func (p *printer) field(name string, v reflect.Value) string {
	if v.Kind() == reflect.Bool {
		return name
	}
	return name + "=" + p.value(v)
}

func (p *printer) value(v reflect.Value) string {
	switch known := v.Interface().(type) {
	case time.Time:
		return "@" + known.Sub(epoch).String()
	case *spec.Rollout:
		return "{" + known.ID + " " + string(known.Outcome) + "}"
	case fleet.Instance:
		return known.ID
	case spec.Template:
		return known.ID + ":" + known.Version
	}
	var words []string
	switch v.Kind() {
	case reflect.Pointer:
		return p.value(v.Elem())
	case reflect.Struct:
		return "{" + strings.Join(p.fields(v.Interface()), " ") + "}"
	case reflect.Slice:
		for _, element := range v.Seq2() {
			words = append(words, p.value(element))
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			words = append(words, fmt.Sprint(key, ":", p.value(v.MapIndex(key))))
		}
	case reflect.String:
		return p.text(v.String())
	default:
		return fmt.Sprint(v)
	}
	return "[" + strings.Join(words, " ") + "]"
}

var digest = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (p *printer) text(text string) string {
	switch {
	case digest.MatchString(text):
		if !slices.Contains(p.digests, text) {
			p.digests = append(p.digests, text)
		}
		return fmt.Sprint("#", slices.Index(p.digests, text)+1)
	case !strings.Contains(text, " "):
		return text
	case len(text) > longText && slices.Contains(p.texts, text):
		return fmt.Sprintf("%.*q...", longText/2, text)
	case !p.quiet:
		p.texts = append(p.texts, text)
	}
	return strconv.Quote(text)
}
