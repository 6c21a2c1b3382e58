"""A stand-in for the four model APIs, so that real hosts run with no account.

The newest user text is the script. In it:

    CALL <tool> <json>     calls that tool of ours, or the host's own tool of that name
    THEN CALL ...          makes that call once the first has its result
    SLOW <seconds>         thinks for that long first
    FAIL                   answers with an API error
    NOTHING                ends the turn with no text, as a blocked reply does
    SAY <text>             ends the turn with that text instead of "ok"
    AGAIN <word>           calls ScheduleWakeup, one second ahead, with this same instruction
"""

import json
import re
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    """One request that reached the model, and the user text that was new in it."""

    at: float
    text: str
    body: str
    path: str


@dataclass
class ToolCall:
    namespace: str | None
    name: str
    arguments: dict


def _text_of(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content or [])


def _new_user_text(history, key):
    fresh = []
    for message in reversed(history):
        if message.get("role") in ("assistant", "model") or message.get("type") == "function_call":
            break
        if message.get("role") == "user":
            fresh.insert(0, _text_of(message.get(key)))
    # After Esc, Codex sends the abandoned message again, followed by this marker.
    return "\n".join(fresh).rpartition("</turn_aborted>")[2]


def _tool_names(tools, namespace=None):
    for tool in tools or []:
        if tool.get("type") == "namespace":
            yield from _tool_names(tool["tools"], tool["name"])
        elif "functionDeclarations" in tool:
            yield from _tool_names(tool["functionDeclarations"])
        else:
            yield namespace, tool.get("name") or tool.get("function", {}).get("name") or ""


def _anthropic(call, words):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": words}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(call, words):
    key = uuid.uuid4().hex
    item = {"type": "message", "id": key, "role": "assistant", "content": [{"type": "output_text", "text": words}]}
    if call:
        item = {"type": "function_call", "id": key, "call_id": key, "name": call.name}
        item |= {"arguments": json.dumps(call.arguments)} | ({"namespace": call.namespace} if call.namespace else {})
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    streamed = [
        {"type": "response.output_item.added", "item": item | {"content": []}},
        {"type": "response.output_text.delta", "item_id": key, "delta": words},
    ]
    return [
        {"type": "response.created", "response": {"id": key}},
        *([] if call else streamed),
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": key, "usage": usage}},
    ]


def _chat(call, words):
    key = uuid.uuid4().hex
    delta = {"role": "assistant", "content": words}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        delta = {"role": "assistant", "tool_calls": [{"index": 0, "id": key, "type": "function", "function": function}]}
    chunk = {"id": key, "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return [chunk | {"choices": [{"index": 0, "delta": delta}]}, chunk | {"choices": [last], "usage": usage}]


def _gemini(call, words):
    part = {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": words}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def _scripted_call(text, tools):
    if again := re.search(r"AGAIN \w+", text):
        wanted, arguments = "ScheduleWakeup", {"delaySeconds": 1, "prompt": again[0], "reason": "scripted"}
    elif asked := re.search(r"CALL (\w+) (\{.*)", text, re.DOTALL):
        wanted, arguments = asked[1], json.JSONDecoder().raw_decode(asked[2])[0]
    else:
        return None
    ours = [tool for tool in tools if tool[1].endswith(wanted) and "wakeloop" in f"{tool[0]}{tool[1]}"]
    builtin = [tool for tool in tools if tool[1] == wanted]
    return ToolCall(*(ours or builtin or [(None, f"mcp__wakeloop__{wanted}")])[0], arguments)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, kind="application/json", status=200):
        with suppress(ConnectionError):  # The user pressed Esc.
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(body.encode())))
            self.end_headers()
            self.wfile.write(body.encode())

    def do_GET(self):
        self.reply("{}", status=404)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        body = json.loads(raw or "{}")
        if "count" in self.path.lower():
            return self.reply('{"input_tokens": 1, "totalTokens": 1}')
        history = body.get("input") or body.get("messages") or body.get("contents")
        if not history:
            return self.do_GET()
        tools = [
            *_tool_names(body.get("tools")),
            *(name for entry in history for name in _tool_names(entry.get("tools"))),
        ]
        call, words = None, "ok"
        # Requests for titles and summaries are not turns. They carry no tools, or ask for a fixed form.
        if tools and "codex_output_schema" not in raw:
            text = _new_user_text(history, "parts" if "contents" in body else "content")
            self.server.requests.append(Request(time.time(), text, raw, self.path))
            if "CALL " not in text:
                text, self.server.follow_up = self.server.follow_up or text, ""
            else:
                self.server.follow_up = text.partition(" THEN ")[2]
            script = text.partition("CALL ")[0]
            if slow := re.search(r"SLOW (\d+)", script):
                time.sleep(int(slow[1]))
            if "FAIL" in script.split():
                error = {"type": "error", "error": {"type": "invalid_request_error", "message": "scripted failure"}}
                return self.reply(json.dumps(error), status=400)
            call, said = _scripted_call(text, tools), re.search(r"SAY (.*)", script)
            words = "" if "NOTHING" in script.split() else said[1] if said else words
        apis = {"/responses": _responses, "/chat/": _chat, "/messages": _anthropic}
        events = next((api for path, api in apis.items() if path in self.path), _gemini)(call, words)
        if ":generateContent" in self.path:
            return self.reply(json.dumps(events[0]))
        frames = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        return self.reply("".join(frames) + ("data: [DONE]\n\n" if "/chat/" in self.path else ""), "text/event-stream")


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.follow_up = ""
        self.requests, self.url = [], f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()
