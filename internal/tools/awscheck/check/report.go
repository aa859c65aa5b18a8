package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const (
	width  = 110
	indent = "          "
)

// Result is what a run found, and what it left.
type Result struct {
	Region string
	Began  time.Time
	Took   time.Duration
	// Stopped names the experiments that did not reach their end.
	Stopped []string
	// Left lists what the clean-up did not see go.
	Left []Leftover

	// findings are by experiment.
	findings map[string]map[row]Finding
}

// Leftover is a stack, and what remains of it.
type Leftover struct {
	Stack string
	What  []string
}

func (r *run) result(shared *trial, trials []*trial) Result {
	result := Result{Region: r.config.Region, Began: r.began, Took: r.elapsed(), findings: map[string]map[row]Finding{}}
	for _, t := range trials {
		result.findings[t.Name] = t.findings
		if t.err == nil {
			continue
		}
		result.Stopped = append(result.Stopped, t.Name)
		for _, row := range t.rows {
			if _, found := t.findings[row]; !found {
				t.findings[row] = notSeen("The experiment %s did not get that far: %s.", t.Name, strings.TrimSuffix(t.err.Error(), "."))
			}
		}
	}
	// The network comes last, since it can be deleted only after the others.
	for _, t := range append(trials, shared) {
		if len(t.left) > 0 {
			result.Left = append(result.Left, Leftover{t.blueprint.Name, t.left})
		}
	}
	return result
}

// Finding puts together what each experiment on a row found.
func (r Result) Finding(assumption Assumption) Finding {
	for row, why := range untried {
		if assumption.is(row) {
			return notSeen("%s", why)
		}
	}
	var parts []Finding
	for _, experiment := range experiments {
		if at := slices.IndexFunc(experiment.rows, assumption.is); at >= 0 {
			part, found := r.findings[experiment.Name][experiment.rows[at]]
			if !found {
				part = notSeen("The experiment %s was left out.", experiment.Name)
			}
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return notSeen("No experiment tries it.")
	}
	return together(parts...)
}

// Report is fit to publish. A caveat, such as that the run was simulated, both opens and closes it.
func (r Result) Report(page []Assumption, caveat string) string {
	var text strings.Builder
	say := func(prefix, format string, args ...any) {
		text.WriteString(wrap(redact(fmt.Sprintf(format, args...)), prefix) + "\n")
	}
	say("", "asgrefresh's assumptions about AWS, tried in %s on %s, in %s.", r.Region, r.Began.UTC().Format(time.DateOnly), spec.Span(r.Took))
	if caveat != "" {
		say("", "%s", caveat)
	}
	counts, section, untested := map[Verdict]int{}, "", 0
	for _, assumption := range page {
		if assumption.Section != section {
			section = assumption.Section
			fmt.Fprintf(&text, "\n== %s\n", section)
			if section == bothWays {
				say("", `Here "holds" is the reading that the local cloud takes by default, and "differs" is any other.`)
			}
		}
		finding := r.Finding(assumption)
		counts[finding.Verdict]++
		if finding.Verdict == Differs && (section == reliedOn || finding.Unforeseen) {
			untested++
		}
		text.WriteString("\n")
		verdict := fmt.Sprintf("%-*s", len(indent), finding.Verdict)
		if section == bothWays {
			// Beside the verdict, the readings would look like what was found.
			say(verdict, "%s", assumption.Title)
			say(indent+"Readings: ", "%s.", assumption.Detail)
		} else {
			say(verdict, "%s", strings.TrimSuffix(assumption.Title+": "+assumption.Detail, ": "))
		}
		label := "Seen:     "
		if finding.Verdict == NotSeen {
			label = "Why:      "
		}
		say(indent+label, "%s", finding.Seen)
		for row, gap := range gaps {
			if assumption.is(row) && finding.Verdict != NotSeen {
				say(indent+"Left out: ", "%s.", gap)
			}
		}
		say(indent+"For you:  ", "%s", consequence(assumption, finding))
	}

	text.WriteString("\n== Summary\n\n")
	say("", "Holds: %d. Differs: %d, of which %d in a way that asgrefresh is not tested for. Not seen: %d.", counts[Holds], counts[Differs], untested, counts[NotSeen])
	if len(r.Stopped) > 0 {
		fmt.Fprintf(&text, "Some experiments stopped early. To try them again: -only %s\n", strings.Join(r.Stopped, ","))
	}
	if len(r.Left) == 0 {
		say("", "Everything that the run created is gone.")
	} else {
		say("", "THE CLEAN-UP FAILED. Remove these, in this order:")
	}
	for _, leftover := range r.Left {
		fmt.Fprintf(&text, "\n%s\n", leftover.Stack)
		for _, what := range leftover.What {
			fmt.Fprintf(&text, "  - %s\n", redact(what)) // unwrapped, so that a command can be copied
		}
	}
	if caveat != "" {
		say("", "%s", caveat)
	}
	return text.String()
}

func consequence(assumption Assumption, finding Finding) string {
	switch section := assumption.Section; {
	case finding.Verdict == Holds:
		return "Nothing to do."
	case section == guesses && finding.Verdict == Differs:
		return "The local cloud has this wrong, so simulated times and outcomes that rest on it may not be yours."
	case section == guesses:
		return "It stays a guess, on which only simulated results rest."
	case finding.Unforeseen:
		return "asgrefresh is not tested for this. Report it, and try your own stack in a test account first."
	case section == bothWays && finding.Verdict == Differs:
		return "asgrefresh is tested this way too. What differs: " + assumption.Consequence + "."
	case section == bothWays:
		return "It stays unknown, and asgrefresh is tested each way."
	case finding.Verdict == Differs:
		return "asgrefresh relies on this, so report it. " + assumption.Consequence + "."
	default:
		return "It stays assumed. If it is wrong: " + assumption.Consequence + "."
	}
}

// wrap hangs the text from a prefix.
func wrap(text, prefix string) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(prefix)+ansi.StringWidth(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return prefix + strings.Join(lines, "\n"+strings.Repeat(" ", len(prefix)))
}

// private matches what AWS's errors may say of an account or a person.
var private = []struct {
	pattern *regexp.Regexp
	instead string
}{
	{regexp.MustCompile(`(?i)https?://[^\s"]+`), "<URL>"},
	{regexp.MustCompile(`\barn:[\w-]+:(iam|sts|organizations|sso):[^\s")]+`), "<identity>"},
	{regexp.MustCompile(`(/home|/Users)/[^/\s]+`), "<home>"},
	{regexp.MustCompile(`\S+:[0-9]+->\S+:[0-9]+`), "<connection>"},
	{regexp.MustCompile(`(authorization failure message:) \S+`), "$1 <left out>"},
	{regexp.MustCompile(`\b(AKIA|ASIA|AROA|AIDA)[0-9A-Z]{12,}\S*`), "<key>"},
}

// digits matches a resource's id too, so that twelve digits within one are not taken for an account.
var digits = regexp.MustCompile(`-[0-9a-f]{17}\b|[0-9]{12,}`)

// redact is applied to all that may quote AWS, on the terminal too.
func redact(text string) string {
	text = spec.Plain(text, len(text))
	for _, kind := range private {
		text = kind.pattern.ReplaceAllString(text, kind.instead)
	}
	return digits.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '-' {
			return found
		}
		return "<account>"
	})
}
