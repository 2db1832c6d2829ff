package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	tfe "github.com/hashicorp/go-tfe"
)

// Some helpers first buy their organization a plan. Terrace has no billing, so those two calls end here.
func startProxy(terrace string) string {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(terrace)))
	return httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		path, isAdmin := strings.CutPrefix(request.URL.Path, tfe.DefaultBasePath+"admin/")
		switch {
		case isAdmin && path == "feature-sets":
			answer.Header().Set("Content-Type", tfe.ContentTypeJSONAPI)
			must(io.WriteString(answer, `{"data": [{"type": "feature-sets", "id": "fs-any"}]}`))
		case isAdmin && strings.HasSuffix(path, "/subscription"):
			answer.WriteHeader(http.StatusNoContent)
		default:
			forward.ServeHTTP(answer, request)
		}
	})).URL
}

// Stands in for a run task's service and for a webhook's receiver. It accepts everything, and never calls back.
func startReceiver() string {
	return httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).URL
}
