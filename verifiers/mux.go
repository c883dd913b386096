package verifiers

import (
	"slices"
	"time"
)

func init() {
	Register(Provider{
		Name:    "mux",
		Headers: []string{"Mux-Signature"},
		New: HMAC{
			Header: "Mux-Signature", Prefix: "v1=", Separator: ",",
			Timestamp: Timestamp{Prefix: "t=", Tolerance: 5 * time.Minute},
			Signed:    "<timestamp>.<body>",
			Identify:  identifyMux,
		}.New,
		Doc: Doc{Secret: "the webhook's signing secret", Key: "`id`", SDK: "npm `@mux/mux-node`", Vector: true},
		Sample: Sample{
			ID: "3a56ac3d-33da-4366-855b-100000000001", Type: "video.asset.ready",
			Body: `{"type":"<type>","id":"<id>","created_at":"<time>","object":{"type":"asset","id":"sampleAsset"},` +
				`"environment":{"name":"Production","id":"sampleEnvironment"},"data":{"id":"sampleAsset","status":"ready"},"attempts":[]}`,
		},
	})
}

// muxDeletions delete what their data is. Others, as video.asset.master.deleted
// does, carry an asset that has only lost a file.
var muxDeletions = []string{
	"video.asset.deleted", "video.asset.track.deleted", "video.asset.static_rendition.deleted",
	"video.live_stream.deleted", "video.live_stream.simulcast_target.deleted",
}

func identifyMux(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	v.Key, v.Type, v.OccurredAt = SignedKey(body.Text("id"), r.Body), body.Text("type"), body.Time("created_at")
	v.Tenant, v.Entity = body.Text("environment.id"), body.Text("data.asset_id", "object.id")
	// The data is the snapshot, and may be a part of the object, as a track is of an asset.
	v.Object, v.Version = body.Text("data.id"), VersionAt(v.OccurredAt)
	v.Deleted = v.Object != "" && slices.Contains(muxDeletions, v.Type)
	return v, nil
}
