package rollout_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout"
	"github.com/asgrefresh/asgrefresh/internal/rollout/legs"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// commands are the transcripts' language. JSON sets fields of the named type, and IDS are names, or ranges such as old1..4.
var commands = map[string]func(s *script, text string) error{
	// group SIZE [fleet.Group] begins a story: old1, old2... serve version 1, behind a target group and with ELB checks.
	"group": (*script).begin,

	// options spec.Options and properties spec.Properties replace what later deploys add to the defaults.
	"options":    func(s *script, text string) error { s.options = text; return nil },
	"properties": func(s *script, text string) error { s.properties = text; return nil },
	// deployed gives them to the stack's first template too, which otherwise is from before there was protection.
	"deployed": func(s *script, _ string) (err error) { s.sent, err = s.template("1"); return err },
	// deploy VERSION begins a stack operation and pins the group. rollback puts back what was there before it.
	"deploy":   (*script).deploy,
	"rollback": (*script).rollBack,
	// stack legs.Stack changes what CloudFormation says of the stack.
	"stack": func(s *script, text string) error { return decode(text, &s.stack) },
	// request Create|Update|Delete [LEG] starts a loop. Lookout is an Update of the resource that the group waits for.
	"request": (*script).request,
	// tick [TIME] lets 10s or TIME pass, and then ticks each loop once, the oldest first.
	"tick": (*script).tick,
	// idle TIME lets time pass without a tick.
	"idle": (*script).idle,
	// fault NAME strikes once, in the next tick. The names are in loop_test.go.
	"fault": func(s *script, text string) error { s.fault = text; return nil },

	// Each of these takes IDS, and launches those that are new from the group's version.
	"launch":   each(func(*script, *fleet.Instance) {}),
	"register": each(func(s *script, i *fleet.Instance) { s.putInService(i, "initial") }),
	"serve":    each(func(s *script, i *fleet.Instance) { s.putInService(i, "healthy") }),
	"break":    each(func(s *script, i *fleet.Instance) { s.putInService(i, "unhealthy") }),
	"drain":    each(func(_ *script, i *fleet.Instance) { drain(i) }),
	// lose is a termination for failed health checks, and abandon one by a launch hook.
	"lose":    each((*script).lose),
	"abandon": each((*script).abandon),
	// shut-down is an instance's own.
	"shut-down": each((*script).shutDown),
	// remove IDS makes instances vanish.
	"remove": (*script).remove,
	// instance IDS fleet.Instance and set fleet.Group change anything else.
	"instance": (*script).setInstances,
	"set":      func(s *script, text string) error { return decode(text, s.group) },
	// scale SIZE sets the desired capacity, and pin VERSION the version, behind CloudFormation's back.
	"scale":        func(s *script, text string) error { return decode(text, &s.group.Desired) },
	"pin":          func(s *script, text string) error { s.pin(text); return nil },
	"delete-group": func(s *script, _ string) error { s.deleted = true; return nil },
	// version VERSION spec.LaunchData says what a version holds. Otherwise each has user data of its own.
	"version": (*script).setVersion,
	// launch-fails MESSAGE adds a failed launch.
	"launch-fails": func(s *script, text string) error { s.failLaunch(fleet.Activity{Message: text}); return nil },
	// refresh STATUS [fleet.Refresh] changes the latest refresh, and outsider starts one that is not ours.
	"refresh": (*script).setRefresh,
	"outsider": func(s *script, _ string) error {
		s.startRefresh("theirs", spec.Preferences{MinHealthy: 90})
		return nil
	},
	// alarm NAME STATE creates or changes an alarm.
	"alarm": (*script).setAlarm,
	// short-peers [NAMES] says which of the stack's other groups serve less than they should.
	"short-peers": func(s *script, text string) error { s.shortPeers = strings.Fields(text); return nil },

	// gate rollout.GateAsked is what comes of asking a gate from now on. At first, checks pass.
	"gate": func(s *script, text string) error { s.gate = rollout.GateAsked{}; return decode(text, &s.gate) },
	// level VALUE IDS sets the instances' metrics, and late N keeps a window's last points back.
	"level": (*script).setLevel,
	"late":  func(s *script, text string) error { return decode(text, &s.late) },
	// expect-reads [FROM:NEW:OLD] lists the reads of metrics since it was last used.
	"expect-reads": (*script).expectReads,
	// decide approve|reject|abort [REASON] is a person's word.
	"decide": (*script).decide,
	// order VERB [spec.Order] is an operator's, as the command addresses it. A refusal is printed.
	"order": (*script).order,

	// preview VERSION and position print what the command would be told.
	"preview":  (*script).preview,
	"position": (*script).position,
	// expect WORDS names the rollout's state, kind, outcome or failure code. Unlike output, it is never rewritten.
	"expect": (*script).expect,
	// expect-batch MIN MAX gives the healthy percentages of the refresh that is running, or is "none".
	"expect-batch": (*script).expectBatch,
	// expect-deadline TIME is when the gate that the rollout waits at must have passed, from the start of the story.
	"expect-deadline": func(s *script, text string) error {
		if got := rollout.GateDeadline(s.load()).At.Sub(epoch).String(); got != text {
			return fmt.Errorf("the deadline is %s", got)
		}
		return nil
	},
	// expect-protected [IDS] names all the instances that are protected from scale-in, in the order of their launch.
	"expect-protected": (*script).expectProtected,
	// expect-refresh STATUS is that of the latest refresh, or CancelDue if our cancel has yet to be sent.
	"expect-refresh": (*script).expectRefresh,
	// expect-leaving [IDS] names the instances that are on their way out.
	"expect-leaving": (*script).expectLeaving,
	// expect-leftovers [VERSIONS] names those that the record keeps out of a baseline, as a rollback's leftovers.
	"expect-leftovers": (*script).expectLeftovers,
	// expect-notes [TEXT | TEXT...] gives a part of each of the rollout's notes.
	"expect-notes": (*script).expectNotes,
	// expect-says TEXT is part of the failure's cause, or else of what the rollout waits for.
	"expect-says": (*script).expectSays,
	// expect-printed TEXT is part of the latest output, and expect-unprinted TEXT is not.
	"expect-printed":   expectPrinted(true),
	"expect-unprinted": expectPrinted(false),
}

// script runs one transcript.
type script struct {
	visited map[string]bool
	account
	metrics
	printer
	// latest is the output of the last command that had any.
	latest []string

	options, properties string
	// sent is what requests carry, and old what they carried before.
	sent, old spec.Properties
	stack     legs.Stack
	loops     []*loop
	stored    []byte
	fault     string
	gate      rollout.GateAsked
}

// run returns what a command printed. After the word "quietly", that is only each tick's first line.
func (s *script) run(line string) ([]string, error) {
	line, s.quiet = strings.CutPrefix(line, "quietly ")
	name, text, _ := strings.Cut(line, " ")
	command := commands[name]
	if command == nil {
		return nil, errors.New("no such command; script_test.go lists them")
	}
	if s.group == nil && name != "group" {
		return nil, errors.New("begin with a group")
	}
	s.lines = nil
	err := command(s, text)
	if len(s.lines) > 0 {
		s.latest = s.lines
	}
	return s.lines, err
}

var quotedDuration = regexp.MustCompile(`"(\d+[hms])+"`)

// decode reads JSON over what value holds. A time.Duration may be written as "5m".
func decode(text string, value any) error {
	text = quotedDuration.ReplaceAllStringFunc(cmp.Or(text, "{}"), func(quoted string) string {
		duration, _ := time.ParseDuration(strings.Trim(quoted, `"`)) // the pattern admits only durations
		return strconv.FormatInt(int64(duration), 10)
	})
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(value)
}

func (s *script) begin(text string) error {
	count, settings, _ := strings.Cut(text, " ")
	size, err := strconv.Atoi(count)
	*s = script{visited: s.visited, account: newAccount(size), gate: rollout.GateAsked{Answer: gate.Answer{Verdict: gate.Pass}}}
	s.stored = fmt.Appendf(nil, `{"Format": %d, "Group": %q}`, spec.RecordFormat, s.group.Name)
	s.sent, _ = s.template("1") // the defaults are valid
	return errors.Join(err, decode(settings, s.group))
}

func (s *script) template(version string) (spec.Properties, error) {
	properties := spec.Properties{
		StateMachine: "machine", Table: "table", Group: s.group.Name, Name: "Web", Leg: 1, Legs: 1,
		Launch:  spec.Launch{Templates: []spec.Template{templateOf(version)}},
		Options: spec.Options{Timeout: 3000, Steps: []spec.Step{{Percent: 100}}},
	}
	if err := errors.Join(decode(s.properties, &properties), decode(s.options, &properties.Options)); err != nil {
		return properties, err
	}
	encoded, err := json.Marshal(properties)
	if err != nil {
		return properties, err
	}
	return spec.DecodeProperties(encoded)
}

func (s *script) deploy(version string) error {
	next, err := s.template(version)
	s.old, s.sent = s.sent, next
	s.stack = legs.Stack{Status: "UPDATE_IN_PROGRESS", Operation: s.now}
	s.pin(version)
	return err
}

func (s *script) rollBack(string) error {
	s.old, s.sent = s.sent, s.old
	s.stack.Status = "UPDATE_ROLLBACK_IN_PROGRESS"
	s.pin(s.sent.Launch.Templates[0].Version)
	return nil
}

func (s *script) request(text string) error {
	action, leg, _ := strings.Cut(text, " ")
	request := legs.Request{ID: fmt.Sprintf("request-%04d", len(s.loops)+1), IssuedAt: s.now, StackID: "stack", Properties: s.sent}
	switch action {
	case "Create":
		request.Create = true
	case "Update":
		request.Old, request.OldDigest = s.old, fleet.Digest(s.old)
	case "Lookout":
		request.Old, request.Properties.GroupID = s.old, "WebASG"
	case "Delete":
		if request.Delete = true; strings.Contains(s.stack.Status, "ROLLBACK") {
			// The leg was created by the failed deploy, and never had other properties.
			request.Properties = s.old
		}
	default:
		return errors.New("use Create, Update, Delete or Lookout")
	}
	request.Digest = fleet.Digest(request.Properties)
	err := decode(cmp.Or(leg, "1"), &request.Properties.Leg)
	s.loops = append(s.loops, &loop{request: request})
	return err
}

func (s *script) order(text string) error {
	verb, fields, _ := strings.Cut(text, " ")
	order, refusal := rollout.NewOrder(s.load(), spec.Verb(verb))
	if refusal != nil {
		s.print("Refused", []string{refusal.Error()})
		return nil
	}
	order.By, order.Reason, order.At = "operator", "why", s.now
	err := decode(fields, &order)
	s.orders = append(s.orders, order)
	return err
}

func (s *script) decide(text string) error {
	word, reason, _ := strings.Cut(text, " ")
	current := s.load().Rollout
	_, ticket := rollout.AwaitedApproval(current)
	switch {
	case word == "abort" && current != nil:
		ticket = spec.AbortTicket(current.ID)
	case word != "approve" && word != "reject" || ticket == "":
		return errors.New("the rollout takes no such decision now")
	}
	s.decisions = append(s.decisions, spec.Decision{Ticket: ticket, Approved: word == "approve", By: "operator", Reason: reason})
	return nil
}

func (s *script) preview(version string) error {
	next, err := s.template(version)
	if err != nil {
		return err
	}
	record, pinned := s.load(), s.group.Target
	s.pin(version)
	proposal := rollout.Proposal{Options: next.Options, Adopting: record.Rollout == nil, Triggered: fleet.Digest(next.Triggers) != fleet.Digest(s.sent.Triggers)}
	proposal.OldHandler = s.sent.Options.Protection == ""
	planned := rollout.Preview(*record, proposal, s.observe(fleet.Query{Details: true}), s.now)
	s.group.Target = pinned
	s.printChanges("Planned", spec.Rollout{}, *planned.Rollout)
	s.print("Sizes", []string{fmt.Sprint(rollout.StepSizes(planned.Rollout, s.group.Desired)), fmt.Sprint("Collateral=", planned.Collateral)})
	s.print("Untested", strings.Fields(planned.Untested))
	return nil
}

func (s *script) position(string) error {
	r := s.load().Rollout
	if r == nil || len(r.Steps) == 0 {
		return errors.New("there is no plan")
	}
	approval, ticket := rollout.AwaitedApproval(r)
	s.print("Position", s.fields(struct {
		At                rollout.Position
		PauseLeft, Warmup time.Duration
		Approval, Ticket  string
	}{rollout.PositionOf(r), rollout.PauseLeft(r, s.now), rollout.Warmup(r, s.group), approval.Name, ticket}))
	return nil
}

func (s *script) expect(text string) error {
	record := s.load()
	holds := append(facts(record.Rollout), "State "+rollout.StateOf(record).String())
	for word := range strings.FieldsSeq(text) {
		if !slices.ContainsFunc(holds, func(fact string) bool { return strings.HasSuffix(fact, " "+word) }) {
			return fmt.Errorf("the rollout has %q", holds)
		}
	}
	return nil
}
