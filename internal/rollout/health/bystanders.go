package health

import (
	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// maxIdleBystanders keeps the record small. One beyond it is tracked once there is room.
const maxIdleBystanders = 200

// IdleBystanders lists the instances from before the change that stay, and do not serve.
func (v View) IdleBystanders() fleet.Instances {
	return v.Staying.Where(func(i fleet.Instance) bool { return v.Bystander(i) && !v.Serves(i) })
}

func (v *View) trackBystanders() {
	idle, listed := map[string]spec.Offset{}, v.IdleBystanders()
	for _, instance := range listed {
		if since, known := v.Memory.IdleBystanders[instance.ID]; known {
			idle[instance.ID] = since
		}
	}
	for _, instance := range listed {
		if instance.Failing && idle[instance.ID] == 0 && len(idle) < maxIdleBystanders {
			idle[instance.ID] = v.offset(v.Now)
		}
	}
	v.Memory.IdleBystanders = idle
}

// DeadBystanders have failed their checks for longer than a boot may take.
func (v View) DeadBystanders() fleet.Instances {
	return v.Staying.Where(func(i fleet.Instance) bool {
		since := v.Memory.IdleBystanders[i.ID]
		return since != 0 && v.since(since) > v.Patience()
	})
}
