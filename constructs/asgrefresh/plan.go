package asgrefresh

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// plan is RefreshOptions compiled to what the handler reads. It is valid after every change.
type plan struct {
	numbers
	options spec.Options
}

func newPlan(errorPath string, given RefreshOptions) *plan {
	p := &plan{numbers: newNumbers(errorPath)}
	if given.Timeout != nil && *given.Timeout.IsUnresolved() {
		refuse(errorPath, "Refresh.Timeout", "a token", "use a fixed duration, since it decides how many resources the template has")
	}
	p.options = spec.Options{
		MinHealthyPercentage: p.whole("MinHealthyPercentage", "Refresh.MinHealthyPercentage", given.MinHealthyPercentage, 100),
		MaxHealthyPercentage: p.whole("MaxHealthyPercentage", "Refresh.MaxHealthyPercentage", given.MaxHealthyPercentage, 100),
		InstanceWarmup:       p.seconds("InstanceWarmup", "Refresh.InstanceWarmup", given.InstanceWarmup, 1),
		BakeTime:             valueOr(p.seconds("BakeTime", "Refresh.BakeTime", given.BakeTime, 1), 0),
		Timeout:              valueOr(p.seconds("Timeout", "Refresh.Timeout", given.Timeout, 0), inSeconds(spec.DefaultTimeout)),
		StallTimeout:         p.seconds("StallTimeout", "Refresh.StallTimeout", given.StallTimeout, 60),
		FailureBudget:        p.whole("FailureBudget", "Refresh.FailureBudget", given.FailureBudget, 0),

		ScaleInProtectedInstances: choose(p, "ScaleInProtectedInstances", given.ScaleInProtectedInstances, spec.Refresh, spec.Ignore, spec.Wait),
		StandbyInstances:          choose(p, "StandbyInstances", given.StandbyInstances, spec.Terminate, spec.Ignore, spec.Wait),
		OnConflict:                choose(p, "OnConflict", given.OnConflict, spec.ConflictWait, spec.ConflictCancel, spec.ConflictFail),

		SkipMatching:           (*spec.Flag)(clone(given.SkipMatching)),
		SaveConsoleOutput:      (*spec.Flag)(clone(given.SaveConsoleOutput)),
		WaitForTargetsOnCreate: spec.Flag(valueOr(given.WaitForTargetsOnCreate, false)),
		Freeze:                 spec.Flag(valueOr(given.Freeze, false)),
	}
	p.options.Release, p.options.FastReturn = valueOr(given.Release, ""), spec.Flag(valueOr(given.FastReturn, false))
	if name := p.options.Release; name != spec.Plain(name, spec.MaxLabel) && !isToken(name) {
		refuse(errorPath, "Refresh.Release", fmt.Sprintf("%q", name), fmt.Sprintf("use one line of up to %d characters, with no spaces around it", spec.MaxLabel))
	}
	p.options.InstancesRetireThemselves = spec.Flag(valueOr(given.InstancesRetireThemselves, false))
	p.options.FailOnAnomaly = spec.Flag(valueOr(given.FailOnAnomaly, false))
	for i, ignored := range valueOr(given.IgnoredTargetGroups, nil) {
		if ignored == nil {
			refuse(errorPath, fmt.Sprintf("Refresh.IgnoredTargetGroups[%d]", i), "nil", "give a target group, or leave it out")
		}
		p.options.IgnoredTargetGroups = append(p.options.IgnoredTargetGroups, *ignored.TargetGroupRef().TargetGroupArn)
	}
	if keep := given.KeepProvenInstances; keep != nil && *keep {
		p.options.Protection = spec.ProtectionOn
	} else if keep != nil {
		p.options.Protection = spec.ProtectionOff
	}
	p.compileSteps(given)
	p.check()
	return p
}

func clone[T any](pointer *T) *T {
	if pointer == nil {
		return nil
	}
	return new(*pointer)
}

// choose maps a CDK-style enum member, such as WAIT, to the handler's word for it.
func choose[Member, Word ~string](p *plan, name string, member Member, words ...Word) Word {
	var members []string
	for _, word := range words {
		if strings.ToUpper(string(word)) == string(member) {
			return word
		}
		members = append(members, name+"_"+strings.ToUpper(string(word)))
	}
	if member != "" {
		refuse(p.errorPath, "Refresh."+name, fmt.Sprintf("%q", member), "use one of "+strings.Join(members, ", "))
	}
	return ""
}

func (p *plan) compileSteps(given RefreshOptions) {
	switch {
	case given.Steps != nil && (given.CheckpointPercentages != nil || given.CheckpointDelay != nil):
		refuse(p.errorPath, "Refresh.Steps", "set together with CheckpointPercentages or CheckpointDelay",
			"keep Steps, where each step has its own Percentage and Pause")
	case given.Steps != nil:
		p.props["Waves"] = "Refresh.Steps"
		for i, step := range *given.Steps {
			prop := fmt.Sprintf("Refresh.Steps[%d]", i)
			if step == nil {
				refuse(p.errorPath, prop, "nil", "give a step, or leave it out")
			}
			p.addStep(*step, prop+".Percentage", prop+".Pause", i == len(*given.Steps)-1)
		}
	case given.CheckpointPercentages != nil:
		p.props["Waves"] = "Refresh.CheckpointPercentages"
		for i, percentage := range *given.CheckpointPercentages {
			step, last := Step{Percentage: percentage}, i == len(*given.CheckpointPercentages)-1
			if !last {
				step.Pause = given.CheckpointDelay
			}
			p.addStep(step, fmt.Sprintf("Refresh.CheckpointPercentages[%d]", i), "Refresh.CheckpointDelay", last)
		}
	case given.CheckpointDelay != nil:
		refuse(p.errorPath, "Refresh.CheckpointDelay", *given.CheckpointDelay.ToHumanString(), "set CheckpointPercentages too")
	default:
		p.options.Steps = []spec.Step{{Percent: 1}, {Percent: 100}}
	}
}

func (p *plan) addStep(step Step, percentageProp, pauseProp string, last bool) {
	if step.Percentage == nil {
		refuse(p.errorPath, percentageProp, "nil", "use a whole number from 1 to 100")
	}
	steps := p.options.Steps
	standIn := spec.Number(1)
	if last {
		standIn = 100
	} else if len(steps) > 0 {
		standIn = steps[len(steps)-1].Percent + 1
	}
	field := stepField(len(steps))
	p.options.Steps = append(steps, spec.Step{
		Percent: *p.whole(field+".Percent", percentageProp, step.Percentage, standIn),
		Pause:   valueOr(p.seconds(field+".Pause", pauseProp, step.Pause, 1), 0),
	})
}

// stepField is a step's path in the resource's properties, whose key for the steps is Waves.
func stepField(index int) string { return fmt.Sprintf("Waves[%d]", index) }

// percentages are those of the steps as the user gave them, tokens included.
func (p *plan) percentages() []float64 {
	var percentages []float64
	for i, step := range p.options.Steps {
		percentages = append(percentages, cmp.Or(p.tokens[stepField(i)+".Percent"], float64(step.Percent)))
	}
	return percentages
}

func (p *plan) addAlarm(name string) {
	if !slices.Contains(p.options.Alarms, name) {
		p.options.Alarms = append(p.options.Alarms, name)
		p.check()
	}
}

// earlyGate names a gate before the last step. Stopping for one takes protection or skip matching.
func (p *plan) earlyGate() (name string, found bool) {
	for _, step := range p.options.Steps[:len(p.options.Steps)-1] {
		if at := slices.IndexFunc(step.Gates, spec.Gate.Binds); at >= 0 {
			return step.Gates[at].Name, true
		}
	}
	return "", false
}

// check applies the handler's own rules, in the user's prop names.
func (p *plan) check() {
	for _, problem := range p.options.Problems() {
		refuse(p.errorPath, cmp.Or(p.props[problem.Field], "Refresh."+problem.Field), problem.Value, problem.Fix)
	}
}
