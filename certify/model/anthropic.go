package model

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
)

func encodeMessages(config *Config, r Request) ([]byte, error) {
	params := anthropic.MessageNewParams{Model: config.Name, MaxTokens: int64(r.MaxTokens)}
	if r.System != "" {
		params.System = []anthropic.TextBlockParam{{Text: r.System}}
	}
	// The results of one turn's calls must share a message.
	add := func(role anthropic.MessageParamRole, block anthropic.ContentBlockParamUnion) {
		if n := len(params.Messages); n == 0 || params.Messages[n-1].Role != role {
			params.Messages = append(params.Messages, anthropic.MessageParam{Role: role})
		}
		last := &params.Messages[len(params.Messages)-1]
		last.Content = append(last.Content, block)
	}
	const user, assistant = anthropic.MessageParamRoleUser, anthropic.MessageParamRoleAssistant
	for _, m := range r.Messages {
		switch {
		case m.CallID != "":
			add(user, anthropic.NewToolResultBlock(m.CallID, cmp.Or(m.Text, "(no output)"), false))
		case m.Reply == nil:
			add(user, anthropic.NewTextBlock(m.Text))
		default:
			if strings.TrimSpace(m.Reply.Text) != "" {
				add(assistant, anthropic.NewTextBlock(m.Reply.Text))
			}
			for _, call := range m.Reply.Calls {
				add(assistant, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.object()), call.Tool))
			}
		}
	}
	for _, t := range r.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: t.Name, Description: anthropic.String(t.Description),
			InputSchema: anthropic.ToolInputSchemaParam{Properties: t.properties(), Required: t.Arguments},
		}})
	}
	return params.MarshalJSON()
}

// sendAnthropic uses a service and not the SDK's client, which would take another host or key from the environment.
func sendAnthropic(ctx context.Context, config *Config, wire *wire, _ API, header http.Header, body []byte) error {
	options := []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(config.URL, "/v1")), option.WithHTTPClient(wire), option.WithRequestTimeout(maxWait),
		option.WithRequestBody("application/json", body), option.WithResponseBodyInto(new([]byte)),
	}
	for _, beta := range header.Values("Anthropic-Beta") {
		options = append(options, option.WithHeaderAdd("Anthropic-Beta", beta))
	}
	switch {
	case config.Key == "":
	case config.API == Messages:
		options = append(options, option.WithAPIKey(config.Key))
	default:
		// An OpenAI-compatible server that speaks this dialect too takes its key in one way.
		options = append(options, option.WithAuthToken(config.Key))
	}
	_, err := new(anthropic.MessageService).New(ctx, anthropic.MessageNewParams{}, options...)
	return err
}
