"""AWS's SDK on Bedrock's four verbs. Prints the model and the usage of each reply."""

import json

import boto3

MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
SYSTEM = "abc " * 6000
client = boto3.client("bedrock-runtime", region_name="us-east-1")


def report_converse(usage):
    names = ["input", "cacheReadInput", "cacheWriteInput", "output"]
    print(json.dumps([MODEL, [usage[f"{name}Tokens"] for name in names]]))


def converse():
    messages = [{"role": "user", "content": [{"text": "Count the herons"}]}]
    tool = {"toolSpec": {"name": "read", "inputSchema": {"json": {"type": "object"}}}}
    request = {
        "modelId": MODEL,
        "system": [{"text": SYSTEM}, {"cachePoint": {"type": "default", "ttl": "1h"}}],
        "toolConfig": {"tools": [tool]},
        "messages": messages,
    }
    reply = client.converse(**request)
    report_converse(reply["usage"])
    assert reply["usage"]["cacheDetails"][0]["ttl"] == "1h"
    message = reply["output"]["message"]
    reasoning, *calls = message["content"]
    assert reasoning["reasoningContent"]["reasoningText"]["signature"]
    results = [
        {
            "toolResult": {
                "toolUseId": it["toolUse"]["toolUseId"],
                "content": [{"text": "7"}],
            }
        }
        for it in calls
    ]
    messages += [message, {"role": "user", "content": results}]
    events = list(client.converse_stream(**request)["stream"])
    report_converse(events[-1]["metadata"]["usage"])
    deltas = [
        it["contentBlockDelta"]["delta"] for it in events if "contentBlockDelta" in it
    ]
    assert "".join(delta.get("text", "") for delta in deltas) == "There are seven."


def report_invoke(model, usage):
    names = ["input", "cache_read_input", "cache_creation_input", "output"]
    print(json.dumps([model, [usage[f"{name}_tokens"] for name in names]]))


def invoke():
    body = {
        "anthropic_version": "bedrock-2023-05-31",
        "max_tokens": 100,
        "system": [
            {"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}
        ],
        "messages": [{"role": "user", "content": "Count the herons"}],
    }
    request = {"modelId": MODEL, "body": json.dumps(body)}
    reply = json.load(client.invoke_model(**request)["body"])
    report_invoke(reply["model"], reply["usage"])
    stream = client.invoke_model_with_response_stream(**request)["body"]
    start, *_, delta, _ = [json.loads(it["chunk"]["bytes"]) for it in stream]
    report_invoke(start["message"]["model"], start["message"]["usage"] | delta["usage"])


def fail():
    messages = [{"role": "user", "content": [{"text": "Fail"}]}]
    stream = client.converse_stream(modelId=MODEL, messages=messages)["stream"]
    try:
        list(stream)
    except client.exceptions.ClientError as error:
        return error.response["Error"]["Code"]


converse()
invoke()
assert fail() == "throttlingException"
