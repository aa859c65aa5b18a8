package check

// row is how a row of docs/assumptions.md begins.
type row string

// Tested both ways.
const (
	rollbackVersion  row = "The version that a rollback gives the group"
	changeInRefresh  row = "A running refresh when the group changes"
	checkpointCounts row = "What a checkpoint counts with skip matching"
	checkpointOthers row = "Two more meanings of a checkpoint"
	firstCheckpoint  row = "A first checkpoint in a small group"
	takenFirst       row = "Which instances a refresh takes first"
	reverseUpdate    row = "A failed resource with rollback disabled"
	cancelSurplus    row = "A cancel that leaves the group too large"
	graceInRefresh   row = "A grace period during a refresh"
	updateWaits      row = "A group's update"
	terminateInHook  row = "Terminating an instance whose launch is unfinished"
	startRights      row = "A start without a desired configuration"
)

// Relied on.
const (
	groupTag          row = "Start, cancel, terminate, protect and completing a hook honour"
	launchGrant       row = "If a start tries a launch"
	instanceTag       row = "Instances carry that tag too"
	waitsForTargets   row = "With ELB health checks, a refresh waits"
	checkpointEnds    row = "A refresh that stops at a last checkpoint below 100"
	checkpointAtMost  row = "A checkpoint counts at most"
	expressRollback   row = "An express deploy has no rollback"
	logAlarms         row = "A region without log alarms"
	ignoresProtected  row = "A refresh that ignores protected instances"
	loweredMaximum    row = "Protection holds when the maximum size is lowered"
	protectionAtOnce  row = "Protection that is set just before"
	loneLeg           row = "With rollback disabled, a lone leg"
	handlerTimestamp  row = "`DescribeStackResource` shows a handler"
	lookoutFirst      row = "A rollback sends the lookout its reverse Update"
	applicationStatus row = "`DescribeApplicationStatus` takes 100 ids"
	blockedHour       row = "A refresh that ends `Failed` after an hour"
	readDelay         row = "A read shows a change within 25 seconds"
	rollbackOrder     row = "A rollback undoes the template, the group and the legs"
	rollbackStatus    row = "`DescribeStacks` shows a rollback's status"
	answerURL         row = "The answer URL is different for each request"
	firstAnswer       row = "Of two answers to one request"
	activityWording   row = "Scaling activities keep their wording"
	notInUse          row = "`Target.NotInUse` means no listener"
	attachTime        row = "The primary network interface's attach time"
	metricDelay       row = "A metric's point has arrived"
	anomalyRefusal    row = "Asking for anomaly detection"
	preferencesKept   row = "A refresh's preferences read back"
)

// What the local cloud guesses.
const (
	launchBackOff row = "Launch back-off"
	refreshEnd    row = "The end of a refresh"
	nextBatch     row = "The next batch"
	batchOverhead row = "The 70 seconds of each batch"
	noCapacity    row = "A group that cannot reach its capacity"
	refusedID     row = "A batch with one refused id"
	creationEvent row = "A group that is being created"
	tagLimits     row = "Tag limits"
)

// untried says why a run cannot show a row.
var untried = map[row]string{
	"A nested stack may report":   "It allows either answer, so no run can find it wrong.",
	"A Spot interruption shows":   "An interruption cannot be had on demand, short of a paid fault injection experiment.",
	"Maximum instance lifetime":   "The shortest lifetime is a day.",
	"An idle function in a VPC":   "The function must first be idle for 14 days.",
	"An application status check": "A template cannot tie such a check to a group, and a run creates only what deleting its stacks removes.",
	"Anomaly detection":           "It takes a client inside the VPC, and an amount of traffic that nobody knows.",
	"Wording":                     "It claims nothing about AWS.",
}

// gaps names the part of a row that its experiments leave out.
var gaps = map[row]string{
	takenFirst:      "a group that also replaces unhealthy instances itself",
	launchGrant:     "an image that is looked up at launch",
	blockedHour:     "other causes of a late failure; the run shows how long a blocked refresh lasts",
	notInUse:        "the text for a zone that is not enabled",
	nextBatch:       "a checkpoint during a drain",
	metricDelay:     "the agent's and an application's metrics",
	anomalyRefusal:  "a target group that a Network or Gateway Load Balancer uses",
	noCapacity:      "an update that waits, and a shrink's 36 hours",
	loneLeg:         "its answer of FAILED, unless the evidence says that it was put back",
	expressRollback: "a deploy that sets DisableRollback to false",
	readDelay:       "a busy account; these are a few reads of one small group",
}
