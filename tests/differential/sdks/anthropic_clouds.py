"""Anthropic's SDK in each cloud. Prints the model and the usage of each reply."""

import json

import anthropic

MARKER = {"type": "ephemeral"}


def report(reply):
    usage = reply.usage
    cached = [usage.cache_read_input_tokens, usage.cache_creation_input_tokens]
    print(json.dumps([reply.model, [usage.input_tokens, *cached, usage.output_tokens]]))


def converse(client, model):
    messages = [{"role": "user", "content": "Count the herons"}]
    request = {
        "model": model,
        "max_tokens": 2000,
        "system": [{"type": "text", "text": "abc " * 6000, "cache_control": MARKER}],
        "tools": [{"name": "read", "input_schema": {"type": "object"}}],
        "messages": messages,
    }
    with client.messages.stream(**request) as stream:
        reply = stream.get_final_message()
    report(reply)
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": "7"}
        for block in reply.content
        if block.type == "tool_use"
    ]
    messages.append({"role": "assistant", "content": reply.content})
    messages.append({"role": "user", "content": results})
    reply = client.messages.create(**request)
    report(reply)
    assert reply.content[-1].text == "There are seven."


bedrock = anthropic.AnthropicBedrock(aws_region="us-east-1")
converse(bedrock, "us.anthropic.claude-opus-4-7")
mantle = anthropic.AnthropicBedrockMantle(aws_region="us-east-1")
converse(mantle, "anthropic.claude-opus-4-7")
vertex = anthropic.AnthropicVertex(
    region="us-east5", project_id="p", access_token="ya29.fake"
)
converse(vertex, "claude-sonnet-4-5@20250929")
foundry = anthropic.AnthropicFoundry(resource="example", api_key="fake")
converse(foundry, "claude-sonnet-4-5")
