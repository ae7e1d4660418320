package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxReplyBytes = 32 << 20
	// maxWait bounds one attempt, where the caller has no earlier deadline.
	maxWait = 10 * time.Minute
	// maxRetryAfter is the longest pause that an endpoint may ask for. After a longer one the request has failed.
	maxRetryAfter = 2 * time.Minute
)

// post sends a request through its maker's SDK, which signs and retries it. The
// reply is returned as it came, for a recording to keep and a relay to hand on.
func (c *Client) post(ctx context.Context, api API, header http.Header, body []byte) ([]byte, error) {
	send := sendOpenAI
	if api == Messages {
		send = sendAnthropic
	}
	wire := &wire{}
	err := send(ctx, &c.config, wire, api, header, body)
	switch {
	case wire.status == http.StatusOK:
		return wire.reply, nil
	case wire.status != 0:
		said := cmp.Or(gjson.GetBytes(wire.reply, "error.message").String(), strings.TrimSpace(string(wire.reply)))
		return nil, fmt.Errorf("the endpoint answered %d: %.300s", wire.status, c.withoutKey(said))
	case errors.Is(err, errTooLong):
		return nil, errTooLong
	}
	// The record is published, and the endpoint's address is the operator's business.
	reasons := strings.Split(fmt.Sprint(err), ": ")
	return nil, fmt.Errorf("the endpoint did not answer: %s", reasons[len(reasons)-1])
}

var errTooLong = fmt.Errorf("the endpoint's reply is longer than %d MiB", maxReplyBytes>>20)

// wire is the SDKs' HTTP client. It keeps the last attempt's reply, since their errors drop any that is not their maker's JSON.
type wire struct {
	status int
	reply  []byte
}

// A redirect would take the key to a host that the user did not name.
var unredirected = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Do reads a reply whole, so that one which breaks off is a failed attempt.
func (w *wire) Do(request *http.Request) (*http.Response, error) {
	*w = wire{}
	answer, err := unredirected.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(answer.Body, maxReplyBytes+1))
	if len(reply) > maxReplyBytes {
		err = errTooLong
	}
	if err != nil {
		return nil, err
	}
	if retryAfter(answer.Header) > maxRetryAfter {
		answer.Header.Set("X-Should-Retry", "false")
	}
	*w = wire{answer.StatusCode, reply}
	whole := *answer
	whole.Body = io.NopCloser(bytes.NewReader(reply))
	return &whole, nil
}

func retryAfter(header http.Header) time.Duration {
	ms, _ := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64)
	seconds, _ := strconv.ParseFloat(header.Get("Retry-After"), 64)
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = time.Until(at).Seconds()
	}
	// A year stands for any longer time, which would overflow.
	return time.Duration(min(max(seconds, ms/1000), 365*24*3600) * float64(time.Second))
}
