package model

import (
	"context"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

func encodeChat(config *Config, r Request) ([]byte, error) {
	params := openai.ChatCompletionNewParams{
		Model: config.Name, Seed: openai.Int(int64(r.Seed)),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(r.System)},
	}
	// OpenAI's newer models refuse the old name, and some local servers ignore the new one.
	if limit := openai.Int(int64(r.MaxTokens)); strings.HasPrefix(config.URL, "https://api.openai.com/") {
		params.MaxCompletionTokens = limit
	} else {
		params.MaxTokens = limit
	}
	for _, m := range r.Messages {
		params.Messages = append(params.Messages, chatMessage(m))
	}
	for _, t := range r.Tools {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: t.Name, Description: openai.String(t.Description),
			Parameters: openai.FunctionParameters{"type": "object", "properties": t.properties(), "required": t.Arguments},
		}))
	}
	return params.MarshalJSON()
}

func chatMessage(m Message) openai.ChatCompletionMessageParamUnion {
	switch {
	case m.CallID != "":
		return openai.ToolMessage(m.Text, m.CallID)
	case m.Reply == nil:
		return openai.UserMessage(m.Text)
	}
	message := openai.AssistantMessage(m.Reply.Text)
	for _, call := range m.Reply.Calls {
		message.OfAssistant.ToolCalls = append(message.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Tool, Arguments: call.object()},
			},
		})
	}
	return message
}

// sendOpenAI uses a service and not the SDK's client, which would take another host or key from the environment.
func sendOpenAI(ctx context.Context, config *Config, wire *wire, api API, _ http.Header, body []byte) (err error) {
	options := []option.RequestOption{
		option.WithBaseURL(config.URL), option.WithHTTPClient(wire), option.WithRequestTimeout(maxWait),
		option.WithRequestBody("application/json", body), option.WithResponseBodyInto(new([]byte)),
	}
	if config.Key != "" {
		options = append(options, option.WithAPIKey(config.Key))
	}
	if api == Responses {
		_, err = new(responses.ResponseService).New(ctx, responses.ResponseNewParams{}, options...)
	} else {
		_, err = new(openai.ChatCompletionService).New(ctx, openai.ChatCompletionNewParams{}, options...)
	}
	return err
}
