module oracles

go 1.26.0

require (
	github.com/standard-webhooks/standard-webhooks/libraries v1.3.0 // indirect
	github.com/stripe/stripe-go/v85 v85.0.0 // indirect
)
