package spec

import "time"

// Verdict is what is known of one release. The first release's handler drops the ledger, so Accepted and Blamed are written too.
type Verdict struct {
	ReleaseDigest string `json:"Release"`
	Result        Result
	At            time.Time `json:",omitzero"`
	// Label is the latest name that it was deployed under.
	Label string `json:",omitempty"`
	// Templates and ShapeDigest are the versions, and the types and subnets, with which it passed.
	Templates   []Template `json:",omitempty"`
	ShapeDigest string     `json:"Shape,omitempty"`
	// DataDigest is its launch data, without triggers. A freeze does not set it.
	DataDigest string `json:"Data,omitempty"`
	// FailedAs are the versions that it ran as in the deploys that it failed and in later freezes and rollbacks, until a rollout of it succeeds.
	FailedAs []Template `json:",omitempty"`
	// CameBackUnproved means that it was last frozen in or spared its proof, after another release had passed.
	CameBackUnproved bool `json:",omitempty"`
	// WaivedShapeDigest is other types or subnets on which it has gone out, and was spared their proof.
	WaivedShapeDigest string `json:"WaivedShape,omitempty"`
	// UnprovedWithout lists the types, subnets and placements that rollouts of it have dropped, until one passes without them.
	// UnprovedSince is when the first of those began.
	UnprovedWithout []string  `json:",omitempty"`
	UnprovedSince   time.Time `json:",omitzero"`
	// EmptyShapeDigest is the types and subnets of a group that was created with it, and with no instance.
	EmptyShapeDigest string `json:"EmptyShape,omitempty"`
	// Alarms failed it, and are not excused when it comes again.
	Alarms []string `json:",omitempty"`
	// BlamedShapeDigest is set if they failed only a change to those types or subnets.
	BlamedShapeDigest string `json:"BlamedShape,omitempty"`
	// Compared tells, by a digest of a metric gate's settings and the shape, whether it passed that gate when old instances were there to compare with.
	Compared map[string]bool `json:",omitempty"`
}

// FrozenOver is the release that a stack had before a freeze. With its triggers, any launch data can be told from its own.
type FrozenOver struct {
	ReleaseDigest  string            `json:"Release"`
	TriggerDigests map[string]string `json:"Triggers,omitempty"`
}

// Result is how a release has fared.
type Result string

const (
	// ResultPassed means its own gates and bake, on instances that served.
	ResultPassed Result = "Passed"
	// ResultFailed means on an instance, or by an alarm or a gate. Only passing clears it.
	ResultFailed Result = "Failed"
	// ResultUntested is a release that was frozen, had no capacity to run on, or was stopped for another reason.
	ResultUntested Result = "Untested"
)
