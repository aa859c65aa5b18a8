//go:build asgrefresh_handler_deps

package asgrefresh

// The tag is never set. The import makes `go mod tidy` and `go mod vendor` keep what the handler
// needs in the user's module, without compiling the AWS SDK into their app.
import _ "github.com/asgrefresh/asgrefresh/customresource/bootstrap"
