"""Google's SDK on the Gemini API and on Vertex. Prints the model and the usage of each reply."""

import json

from google import genai
from google.genai import types
from google.oauth2.credentials import Credentials

MODEL = "gemini-3-flash-preview"
READ = types.FunctionDeclaration(name="read", parameters_json_schema={"type": "object"})
CONFIG = types.GenerateContentConfig(
    system_instruction="abc " * 6000,
    tools=[types.Tool(function_declarations=[READ])],
    thinking_config=types.ThinkingConfig(include_thoughts=True),
)


def report(reply):
    usage = reply.usage_metadata
    read = usage.cached_content_token_count or 0
    output = usage.candidates_token_count + usage.thoughts_token_count
    counts = [usage.prompt_token_count - read, read, 0, output]
    print(json.dumps([reply.model_version, counts]))


def converse(client):
    chat = client.chats.create(model=MODEL, config=CONFIG)
    chunks = list(chat.send_message_stream("Count the herons"))
    report(chunks[-1])
    calls = [call for chunk in chunks for call in chunk.function_calls or []]
    assert [call.args for call in calls] == [{"path": "a"}, {"path": "b"}], calls
    result = types.Part.from_function_response(name="read", response={"output": "7"})
    chunks = list(chat.send_message_stream([result, result]))
    report(chunks[-1])
    assert "".join(chunk.text or "" for chunk in chunks) == "There are seven."
    report(chat.send_message("Again"))
    assert client.models.count_tokens(model=MODEL, contents="hi").total_tokens > 0


converse(genai.Client(api_key="fake"))
login = Credentials("ya29.fake")
converse(genai.Client(vertexai=True, project="p", location="global", credentials=login))
