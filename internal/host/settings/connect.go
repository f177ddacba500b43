package settings

import "cmp"

// Connect holds what cdclake connect does not take as flags, since those show in the list of processes.
type Connect struct {
	SASLPassword Secret
	// GatewayUser and GatewayPassword are named so that OpenFaaS's own basic-auth secret can be mounted.
	GatewayUser     string
	GatewayPassword Secret
}

func readConnect(r *reader) Connect {
	return Connect{
		SASLPassword:    r.secret("KAFKA_SASL_PASSWORD"),
		GatewayUser:     cmp.Or(string(r.secret("BASIC_AUTH_USER")), "admin"),
		GatewayPassword: r.secret("BASIC_AUTH_PASSWORD"),
	}
}
