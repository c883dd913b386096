package verifiers

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

var factOptions = []Option{
	{Name: "id", Usage: "SOURCE…|body|none"},
	{Name: "type", Usage: "SOURCE…"},
	{Name: "entity", Usage: "SOURCE…"},
	{Name: "tenant", Usage: "SOURCE…"},
	{Name: "time", Usage: "SOURCE"},
}

// factSource is a place in a request: json:PATH, form:NAME, header:NAME or query:NAME.
type factSource struct{ kind, name string }

func (s factSource) inBody() bool { return s.kind == "json" || s.kind == "form" }

func (s factSource) read(r *Request) string {
	switch s.kind {
	case "json":
		return ParseJSON(r.Body).Text(s.name)
	case "form":
		form, _ := url.ParseQuery(string(r.Body)) // The fields that can be read are still there.
		return strings.Clone(form.Get(s.name))
	case "header":
		return r.Header.Get(s.name)
	default:
		return r.URL.Query().Get(s.name)
	}
}

func readSources(sources []factSource, r *Request) []string {
	values := make([]string, len(sources))
	for i, source := range sources {
		values[i] = source.read(r)
	}
	return values
}

// genericFacts identifies events as the user has described them.
type genericFacts struct {
	id, eventType, entity, tenant, time []factSource
	// hashBody joins the id, if there is one, with the body's hash.
	hashBody bool
}

func readGenericFacts(o *optionReader, signed func(factSource) bool) (g genericFacts) {
	ids := slices.Clone(o.options["id"])
	is := func(word string) func(string) bool {
		return func(arg string) bool { return strings.EqualFold(arg, word) }
	}
	if len(ids) == 0 {
		o.fail("say what tells events apart: `id json:PATH` or `id header:NAME`; " +
			"`id body` if equal bodies are always copies; or `id none` to deliver every request")
	}
	if len(ids) == 1 {
		ids = slices.DeleteFunc(ids, is("none"))
	}
	g.hashBody = slices.ContainsFunc(ids, is("body"))
	g.id = parseSources(o, "id", slices.DeleteFunc(ids, is("body")))
	for _, source := range g.id {
		g.hashBody = g.hashBody || !signed(source)
	}
	g.eventType = parseSources(o, "type", o.options["type"])
	g.entity = parseSources(o, "entity", o.options["entity"])
	g.tenant = parseSources(o, "tenant", o.options["tenant"])
	g.time = parseSources(o, "time", strings.Fields(o.one("time")))
	return g
}

func parseSources(o *optionReader, option string, args []string) (sources []factSource) {
	for _, arg := range args {
		kind, name, _ := strings.Cut(arg, ":")
		source := factSource{strings.ToLower(kind), name}
		if name == "" || !slices.Contains([]string{"json", "form", "header", "query"}, source.kind) {
			o.fail("`%s %s`: write json:PATH, form:NAME, header:NAME or query:NAME", option, arg)
		}
		if source.kind == "header" {
			source.name = o.headerName(name)
		}
		sources = append(sources, source)
	}
	return sources
}

func (g genericFacts) sources() []factSource {
	return slices.Concat(g.id, g.eventType, g.entity, g.tenant, g.time)
}

func (g genericFacts) headers() (names []string) {
	for _, source := range g.sources() {
		if source.kind == "header" {
			names = append(names, source.name)
		}
	}
	return names
}

func (g genericFacts) identify(r *Request) (v Verdict, _ error) {
	v.Type = Join(".", readSources(g.eventType, r)...)
	v.Tenant = Join("/", readSources(g.tenant, r)...)
	v.Entity = Scoped(v.Tenant, Join("/", readSources(g.entity, r)...))
	v.OccurredAt = ParseTime(Join("", readSources(g.time, r)...))

	ids := readSources(g.id, r)
	if slices.Contains(ids, "") {
		// Equal bodies may be separate events, so the body's hash is no safe fallback.
		v.Notice = "the event has nothing where `id` says, so its copies will be delivered too"
		return v, nil
	}
	var hashed []byte
	if g.hashBody {
		hashed = r.Body
	}
	if len(ids) > 0 || g.hashBody {
		v.Key = BodyKey(cmp.Or(ids...), hashed, append(ids, v.Tenant)...)
	}
	return v, nil
}

// sample puts an id and a type where the options look for them.
func (g genericFacts) sample() Sample {
	s := Sample{ID: "evt_100000000001", Type: "sample.created", Header: map[string]string{}}
	body := sampleObject{"sample": "<id>"}
	form := ""
	put := func(sources []factSource, field string) {
		for _, source := range sources {
			pair := url.QueryEscape(source.name) + "=" + field
			switch source.kind {
			case "json":
				body.put(strings.Split(source.name, "."), field)
			case "form":
				form = Join("&", form, pair)
			case "header":
				s.Header[source.name] = field
			default:
				s.Query = Join("&", s.Query, pair)
			}
		}
	}
	put(g.id, "<id>")
	put(g.eventType[:min(1, len(g.eventType))], "<type>")
	put(g.entity, "sample")
	put(g.time, "<time>")
	if form != "" {
		s.Header["Content-Type"], s.Body = FormType, form+"&sample=<id>"
		return s
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // Maps of strings always have an encoding.
	s.Body = text.String()
	return s
}

// sampleObject holds strings and other sampleObjects.
type sampleObject map[string]any

func (o sampleObject) put(path []string, value string) {
	if len(path) == 1 {
		o[path[0]] = value
		return
	}
	child, ok := o[path[0]].(sampleObject)
	if !ok {
		child = sampleObject{}
		o[path[0]] = child
	}
	child.put(path[1:], value)
}
