"""Print an OTLP trace export on standard input as JSON, by the official definitions."""

import sys

from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

export = trace_service_pb2.ExportTraceServiceRequest.FromString(sys.stdin.buffer.read())
print(MessageToJson(export))
