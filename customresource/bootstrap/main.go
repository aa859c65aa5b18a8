// Command bootstrap is the Lambda function behind the custom resource.
package main

func main() {}
