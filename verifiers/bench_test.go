package verifiers

import (
	"fmt"
	"strings"
	"testing"
)

func benchmarkVerify(b *testing.B, s subject, e SampleEvent) {
	v, r := s.verifier(b), s.signed(b, e)
	b.SetBytes(int64(len(r.Body)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := v.Verify(b.Context(), r); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkVerify(b *testing.B) {
	for _, p := range All() {
		if s := subjectNamed(b, p.Name); s.OwnSuite == "" {
			b.Run(p.Name, func(b *testing.B) { benchmarkVerify(b, s, SampleEvent{}) })
		}
	}
}

// stripeBodyOf returns an event whose customer comes halfway through its object.
func stripeBodyOf(size int) []byte {
	const field = `      "statement_descriptor": "EXAMPLE SHOP",` + "\n"
	padding := strings.Repeat(field, size/2/len(field))
	body := string(providers["stripe"].Sample.Request(SampleEvent{}).Body)
	return []byte(strings.NewReplacer(`      "customer"`, padding+`      "customer"`, `      "status"`, padding+`      "status"`).Replace(body))
}

func BenchmarkVerifyStripe(b *testing.B) {
	for _, size := range []int{2_200, 100_000, 25_000_000} {
		body := stripeBodyOf(size)
		b.Run(fmt.Sprintf("%dB", len(body)), func(b *testing.B) { benchmarkVerify(b, subjectNamed(b, "stripe"), SampleEvent{Body: body}) })
	}
}

func BenchmarkSignStripe(b *testing.B) {
	s := subjectNamed(b, "stripe")
	signer, r := s.verifier(b).(Signer), s.unsigned(b, SampleEvent{Body: stripeBodyOf(2_200)})
	b.ReportAllocs()
	for b.Loop() {
		if err := signer.Sign(r, 0); err != nil {
			b.Fatal(err)
		}
	}
}
