package health

import (
	"maps"
	"slices"
	"time"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const (
	// maxTracked caps each list of instances, which keeps a record under DynamoDB's 400 KB.
	// An instance beyond it is tracked once there is room.
	maxTracked = 2000
	// departedFor is how long a departure waits for the activity that explains it.
	departedFor = 3 * time.Minute
)

// Track returns the memory brought up to date, and the boots of the instances that left without serving.
func Track(v View) (memory spec.Watch, lost []spec.Boot) {
	v.Memory.Booting, v.Memory.Departed = cloned(v.Memory.Booting), cloned(v.Memory.Departed)
	v.Memory.Served = cloned(v.Memory.Served)
	lost = v.trackInstances()
	v.trackBystanders()
	v.trackAlarms()
	v.trackAnomalies()
	v.trackProgress()
	v.Memory.ObservedAt = v.Now
	return v.Memory, lost
}

func cloned[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}

func (v *View) trackInstances() (lost []spec.Boot) {
	memory := &v.Memory
	staying := make(map[string]bool, len(v.Fresh))
	for _, instance := range v.Fresh {
		staying[instance.ID] = true
		v.trackBoot(instance)
	}
	for id, at := range memory.Departed {
		if v.since(at) > departedFor {
			delete(memory.Departed, id)
			if !slices.ContainsFunc(v.Group.Instances, func(i fleet.Instance) bool { return keyOf(i.ID) == keyOf(id) }) {
				delete(memory.Served, keyOf(id))
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(memory.Booting)) {
		if !staying[id] {
			lost = append(lost, memory.Booting[id])
			delete(memory.Booting, id)
			v.noteDeparture(id)
		}
	}
	for _, key := range vanished(*memory, v.Group) {
		v.noteDeparture(key)
	}
	leaving := map[string]bool{}
	for _, instance := range v.Departing {
		if !v.Bystander(instance) {
			leaving[instance.ID] = true
			v.noteDeparture(instance.ID)
		}
	}
	v.countFailures(leaving)
	v.forgetServed()
	return lost
}

// MayHaveLost tells whether an instance has left whose loss could count against the rollout.
func MayHaveLost(memory spec.Watch, group *fleet.Group) bool {
	templates, booting := group.Target.Templates(), 0
	for _, instance := range group.Instances {
		if instance.Stage == fleet.Leaving && (len(templates) == 0 || fleet.Pins(templates, instance.Template)) {
			return true
		}
		if _, tracked := memory.Booting[instance.ID]; tracked && instance.Live() {
			booting++
		}
	}
	return len(memory.Departed) > 0 || booting < len(memory.Booting) || len(vanished(memory, group)) > 0
}

func (v *View) trackBoot(instance fleet.Instance) {
	memory := &v.Memory
	boot, booting := memory.Booting[instance.ID]
	if v.Serves(instance) {
		v.noteServed(instance)
		if booting {
			memory.LaunchedAt = v.Now
			delete(memory.Booting, instance.ID)
		}
		if boot.InService != 0 && !boot.Lapsed {
			memory.SlowestBoot = max(memory.SlowestBoot, int(min(v.since(boot.InService), v.allowance(boot))/time.Second))
		}
		return
	}
	if boot.InService != 0 && instance.Stage == fleet.InService && instance.TargetProblem != "" {
		memory.TargetProblem = instance.Condition()
	}
	if !booting && len(memory.Booting) >= maxTracked {
		return
	}
	if !booting {
		boot.Seen, boot.Lapsed = v.offset(v.Now), v.HasServed(instance)
	}
	if instance.Stage == fleet.InService && boot.InService == 0 {
		boot.InService, memory.LaunchedAt = v.offset(v.Now), v.Now
	}
	if instance.Registering && !instance.Failing && boot.InService != 0 {
		boot.Registering = v.offset(v.Now)
		memory.SlowRegistration = memory.SlowRegistration || v.since(boot.InService) > healthCheckSlack
	}
	memory.Booting[instance.ID] = boot
}

func (v *View) noteDeparture(id string) {
	if departed := v.Memory.Departed; departed[id] == 0 && len(departed) < maxTracked {
		departed[id] = v.offset(v.Now)
	}
}

// idleFor lists the new instances that have been in service for longer than limit without serving.
func (v View) idleFor(limit time.Duration) fleet.Instances {
	return v.Staying.Where(func(instance fleet.Instance) bool {
		boot := v.Memory.Booting[instance.ID]
		return boot.InService != 0 && v.since(boot.InService) > limit
	})
}

// Overdue lists the new instances that have used up their time.
func (v View) Overdue() fleet.Instances { return v.Staying.Where(v.overdue) }

// overdue gives one that has served no second boot, only the load balancer's thresholds.
func (v View) overdue(instance fleet.Instance) bool {
	boot := v.Memory.Booting[instance.ID]
	return boot.InService != 0 && (v.since(boot.InService) > v.allowance(boot) || v.lapsed(instance) && v.since(boot.InService) > healthCheckSlack)
}

// allowance is an instance's patience, or longer if its registration was.
func (v View) allowance(boot spec.Boot) time.Duration {
	return max(v.Patience(), min(time.Duration(boot.Registering-boot.InService)*time.Second, registrationLimit)+healthCheckSlack)
}

// RunningAhead tells whether our refresh will soon count instances as ready although they do not serve.
func (v View) RunningAhead() bool {
	if !v.Group.Unchecked() || v.Running == nil {
		return false
	}
	late := v.idleFor(time.Duration(v.Preferences.Warmup)*time.Second - holdMargin)
	return v.Outgoing.Capacity(fleet.Instance.Serving) > 0 && len(late) > 0 &&
		(len(late) > fleet.ChurnAllowance(v.Group.Desired) || v.Fresh.Capacity(fleet.Instance.Serving) == 0)
}
