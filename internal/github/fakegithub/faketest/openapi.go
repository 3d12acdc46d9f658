package faketest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
)

var load = sync.OnceValues(func() (*openapi3.T, error) {
	whole, err := os.ReadFile(os.Getenv(descriptionVariable))
	if err != nil {
		return nil, err
	}
	part, err := servedPart(whole)
	if err != nil {
		return nil, err
	}
	return openapi3.NewLoader().LoadFromData(part)
})

// servedPart cuts the description down to the fake's paths and what they refer
// to. All 13 MB would take each test binary half a minute under the race detector.
func servedPart(description []byte) ([]byte, error) {
	type section = map[string]json.RawMessage
	var whole struct {
		OpenAPI    string             `json:"openapi"`
		Paths      section            `json:"paths"`
		Components map[string]section `json:"components"`
	}
	if err := json.Unmarshal(description, &whole); err != nil {
		return nil, err
	}
	part := whole
	part.Paths, part.Components = section{}, map[string]section{}
	for kind := range whole.Components {
		part.Components[kind] = section{}
	}
	reference := regexp.MustCompile(`"#/components/(\w+)/([^"/]+)`)
	var keepReferenced func(json.RawMessage)
	keepReferenced = func(from json.RawMessage) {
		for _, match := range reference.FindAllStringSubmatch(string(from), -1) {
			if kind, name := match[1], match[2]; part.Components[kind][name] == nil {
				part.Components[kind][name] = whole.Components[kind][name]
				keepReferenced(whole.Components[kind][name])
			}
		}
	}
	for _, route := range fakegithub.Routes() {
		_, path, _ := strings.Cut(string(route), " ")
		if part.Paths[path] = whole.Paths[path]; whole.Paths[path] == nil {
			return nil, fmt.Errorf("the description lacks %s", path)
		}
		keepReferenced(whole.Paths[path])
	}
	return json.Marshal(part)
}

func validate(description *openapi3.T, exchange fakegithub.Exchange) error {
	if exchange.Route == fakegithub.Unknown {
		return errors.New("the fake serves no such endpoint; is a slash in a name not escaped?")
	}
	method, path, _ := strings.Cut(string(exchange.Route), " ")
	item := description.Paths.Value(path)
	input := &openapi3filter.RequestValidationInput{
		Request:    exchange.Request.Clone(context.Background()),
		PathParams: map[string]string{},
		Route:      &routers.Route{Spec: description, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		Options:    &openapi3filter.Options{SkipSettingDefaults: true},
	}
	input.Request.Body = io.NopCloser(bytes.NewReader(exchange.RequestBody))
	for segment := range strings.SplitSeq(path, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			input.PathParams[name] = exchange.Request.PathValue(name)
		}
	}
	if err := openapi3filter.ValidateRequest(context.Background(), input); err != nil {
		return fmt.Errorf("the request departs from the description: %w", err)
	}
	if exchange.Undescribed {
		return nil
	}
	response := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input,
		Status:                 exchange.Status,
		Header:                 http.Header{"Content-Type": {"application/json"}},
		// The description leaves out many errors that any endpoint can give, but no success.
		Options: &openapi3filter.Options{IncludeResponseStatus: exchange.Status < http.StatusMultipleChoices},
	}
	if err := openapi3filter.ValidateResponse(context.Background(), response.SetBodyBytes(exchange.ResponseBody)); err != nil {
		return fmt.Errorf("the answer %d departs from the description: %w", exchange.Status, err)
	}
	return nil
}
