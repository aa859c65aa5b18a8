// Package release gives the examples something to roll out.
package release

import (
	"encoding/base64"
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
)

// Broken is the release that an example makes fail.
const Broken = "broken"

// Of returns the name given with `-c release=NAME`, or v1.
func Of(app awscdk.App) string {
	if chosen := app.Node().TryGetContext(jsii.String("release")); chosen != nil {
		return fmt.Sprint(chosen)
	}
	return "v1"
}

// Base64 encodes text for user data, so that no shell reads it as code.
func Base64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
